from contextlib import AbstractContextManager

exclusive: AbstractContextManager[None, None]
