"""The commands. Each is a few lines over a public function."""
