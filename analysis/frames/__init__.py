"""A camera's frames: averaging, correcting and sampling them, and what they show of the sensor."""
