available: tuple[str, ...]
variant: str
