"""From a user's table to standardised model inputs.

A table passes through the folders in this order, which `loading.load_dataset` and `prepare.prepare` follow:

- `readers/`: files or tables in memory become a frame of cells.
- `columns/`: cells become a `Table` of numbers, dates and categories. Columns get their roles, and are screened.
- `splits/`: rows become training, validation and test rows.
- `encoding/`: columns become model inputs, with statistics from the training rows.

The result is a `Dataset` of `Rows`. `new_data/` reads later data in the same way, and `writers` writes it out.
"""
