"""A worker is two processes, since no thread can renew a lease while a handler holds the interpreter.

The user's process runs the handlers: worker > session > scheduler > work > job, on the runners' threads or loop.
Its child, the keeper, talks to the server: keeper, leases, drain and parent.
They share the pipe, for jobs and their endings, and the board, for what must be known while the other cannot speak.
"""
