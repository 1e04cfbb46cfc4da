"""A scripted model, for testing code that uses agentkernel with no key and no network."""

from agentkernel.testing.script import Call, Request, python
from agentkernel.testing.scripted import ScriptedModel

__all__ = ["Call", "Request", "ScriptedModel", "python"]
