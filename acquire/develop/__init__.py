"""From the records of shots to bands and their verdict. It is pure: it knows no rig and no device."""
