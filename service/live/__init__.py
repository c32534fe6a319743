"""What keeps a running worker current: catalogue changes, stored sessions and new versions."""
