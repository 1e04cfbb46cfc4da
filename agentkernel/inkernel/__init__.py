"""Code that runs inside a session's kernel, where the package is named `_agentkernel`.

Pickles refer to that name. Imports are relative, and need no more than ipykernel and cloudpickle.
"""
