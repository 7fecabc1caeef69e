"""`report.html`: one file that explains the choice, and works offline."""
