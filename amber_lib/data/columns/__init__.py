"""From cells to typed columns, and from columns to the target, the row roles and the features."""
