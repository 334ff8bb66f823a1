"""The command line. Each command parses its flags, calls the layers below, and prints."""
