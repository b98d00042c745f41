"""Starting, hosting and controlling a run's workflow."""
