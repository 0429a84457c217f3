"""Whether someone must act. Unlike a surprise, a harm is never routine, and stays up for as long as it lasts.

Each kind of harm is a file with a `Gauge`, which watches one feature. It remembers nothing: it reads the
`Timeline`, and is handed back its last `Finding`.
"""
