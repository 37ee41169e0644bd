"""wellpowered migration speeds."""


def speeds() -> None:
    """Turn tracks into speeds."""
