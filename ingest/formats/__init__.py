"""A reader for each kind of file. Each hands its columns to a `Table`."""
