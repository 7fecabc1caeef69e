"""From cells to typed columns, with their roles and their screening."""
