"""The least host that the agent loop can run in: a list for a log, and `exec` for a kernel."""

import asyncio
import base64
import hashlib
import io

import msgspec
import pytest
from PIL import Image

from agentkernel.agent import compaction, reply, tools
from agentkernel.agent.interface import Briefing
from agentkernel.agent.loop import run_turn
from agentkernel.agent.memory import Memory, run_memory_tool
from agentkernel.entries import Record, StepFinished, StepStarted, decode_record
from agentkernel.models.providers import close_models, open_model
from agentkernel.settings import Settings
from tests.support.fake_api import FakeAPI


@pytest.fixture
def api():
    with FakeAPI() as api:
        yield api


@pytest.fixture
async def host(api, tmp_path, monkeypatch):
    monkeypatch.setattr(reply, "RETRY_WAITS", (0.001,) * len(reply.RETRY_WAITS))
    yield StandInHost(api.url, tmp_path)
    await close_models()


def png(width, height):
    Image.new("RGB", (width, height), "teal").save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return base64.b64encode(buffer.getvalue()).decode()


class StandInHost:
    """Is the journal and the toolbox. In its cells, `show(base64)` displays an image."""

    def __init__(self, url, folder):
        self.settings = Settings(base_url=url, memory_dir=str(folder / "memory"))
        self.memory = Memory(self.settings, folder)
        self.definitions = [tools.PYTHON, tools.MEMORY, tools.NOTEBOOK, tools.STATE]
        self.log, self.blobs, self.events = [], {}, []
        self.facts, self.credentials = {}, {}
        self.stop = asyncio.Event()
        self.namespace = {"png": png, "interrupt": lambda: self.stop.set()}

    def entries(self):
        return self.log

    async def append(self, *entries, sync=True):
        lines = (msgspec.json.encode(Record(0, None, 0.0, entry)) for entry in entries)
        self.log += [decode_record(line).entry for line in lines]

    def put_blob(self, data):
        self.blobs[name := hashlib.sha256(data).hexdigest()] = data
        return name

    def get_blob(self, name):
        return self.blobs[name]

    def outputs(self, step):
        return step.outputs

    async def give_up(self, refusal):
        return False

    async def run(self, call):
        await self.append(StepStarted(call_id=call.id, tool=call.name, input=call.input))
        shown = []
        if tools.is_invalid(call.input):
            text, failed = tools.INVALID_CALL, True
        elif call.name == "memory":
            text, failed = run_memory_tool(self.memory, call.input)
        else:
            text, failed = self._execute(call.input["code"], shown)
        outputs = [{"output_type": "display_data", "data": {"image/png": data}} for data in shown]
        await self.append(
            StepFinished(call_id=call.id, text=text, is_error=failed, outputs=outputs)
        )

    async def turn(self, prompt):
        return await run_turn(prompt, **await self._arguments())

    async def interrupted_turn(self, prompt, when):
        turn = asyncio.create_task(self.turn(prompt))
        while not when():
            assert not turn.done()
            await asyncio.sleep(0.005)
        self.stop.set()
        return await turn

    def configure(self, **settings):
        self.settings = self.settings.updated(settings)

    def use(self, fake, **settings):
        """Turn to a fake of any provider, with the key that it demands."""
        self.configure(**fake.settings | settings)
        self.credentials |= {"ANTHROPIC_VERTEX_PROJECT_ID": "a-project", "AWS_REGION": "eu-west-1"}
        self.credentials |= {fake.key_name: fake.key} if fake.key else {}

    @property
    def notices(self):
        return [notice.text for notice in self.emitted("notice")]

    async def compact(self):
        return await compaction.compact(**await self._arguments())

    async def summarize(self):
        return await compaction.summarize_session(**await self._arguments())

    def logged(self, kind):
        return [entry for entry in self.log if isinstance(entry, kind)]

    def emitted(self, kind):
        return [event for event in self.events if event.type == kind]

    def shown(self, kind):
        """The text of the deltas that were not taken back."""
        discarded = {end.block for end in self.emitted("block-end") if end.discarded}
        return "".join(delta.text for delta in self.emitted(kind) if delta.block not in discarded)

    def _execute(self, code, shown):
        printed = []
        self.namespace.update(show=shown.append, print=lambda value: printed.append(str(value)))
        try:
            exec(code, self.namespace)
        except Exception as error:
            return "\n".join([*printed, repr(error)]), True
        return "\n".join(printed), False

    async def _arguments(self):
        async def facts():
            return dict(self.facts)

        async def variables():
            return {name: "int" for name, value in self.namespace.items() if type(value) is int}

        def remember_summary(summary):
            self.memory.add_summary("s1", "The session", summary)

        self.stop = asyncio.Event()
        return {
            "model": await open_model(self.settings, self.credentials),
            "journal": self,
            "tools": self,
            "briefing": Briefing(
                self.settings.system, facts, variables, self.memory, remember_summary
            ),
            "settings": self.settings,
            "emit": self.events.append,
            "stop": self.stop,
        }
