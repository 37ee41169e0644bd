"""Keep the table of figures that ends a page of the docs."""

import fcntl


def put_row(path, row, order=None):
    """Replace the row with the same first two cells. With `order`, keep just those rows, in that order."""
    with path.open("r+") as page:
        fcntl.flock(page, fcntl.LOCK_EX)
        head, rule, rows = page.read().rpartition("--- |\n")
        by_key = {tuple(cell.strip() for cell in line.split("|")[1:3]): line for line in [*rows.splitlines(), row]}
        keys = order or sorted(by_key, key=lambda key: key[0])
        page.seek(0)
        page.write(head + rule + "".join(by_key[key] + "\n" for key in keys if key in by_key))
        page.truncate()
