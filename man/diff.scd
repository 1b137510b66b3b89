Sets two recordings side by side, grouped by any fields, with the largest change
first. Rows are matched by name, so address randomisation and a rebuild don't
disturb them.
