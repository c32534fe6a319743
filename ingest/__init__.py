"""A shop's files to sessions and a catalogue."""
