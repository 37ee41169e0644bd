"""The chance of so extreme a rank sum if labels are shuffled, also where few cells have the gene."""
