"""The alternatives. None of them imports bipnet, so each can run in an environment of its own."""
