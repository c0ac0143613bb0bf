from contextvars import ContextVar

limit: ContextVar[int]
