"""A sitting at the rig: live view, references and captures on one device thread. `session.LiveSession` is its face."""
