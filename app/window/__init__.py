"""The desktop windows. `start` imports without Qt, and says what is missing before any module that needs it loads."""
