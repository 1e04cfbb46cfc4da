"""Find what ends the kernel when it is loaded, so that the next kernel can do without it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agentkernel.checkpoints.records import Pickled
from agentkernel.errors import KernelError

# Each costs a kernel's start, and it is the kernel that names them.
_MOST_CULPRITS = 50

StoredAs = Callable[[str], Pickled | None]


class LoadCrashedError(KernelError):
    """The kernel ended in a restore. The same restore will get further in a new kernel."""


@dataclass
class Crashes:
    """A first crash may be chance, and blames nothing. After it, restores go a step at a time."""

    stepwise: bool = False
    # By step, such as a variable's name: the pickle that it loaded, and how the kernel ended.
    _culprits: dict[str, tuple[Pickled | None, str]] = field(default_factory=dict)
    _searching: bool = False

    def meet_new_kernel(self) -> None:
        """Each resume tries everything again, as a package or a limit may have changed."""
        if not self._searching:
            self._culprits.clear()

    def to_skip(self, stored_as: StoredAs) -> dict[str, str]:
        return {
            step: f"loading it ended the kernel. {death.removesuffix('.')}"
            for step, (pickled, death) in self._culprits.items()
            if stored_as(step) == pickled
        }

    def learn(self, step: str | None, death: str, stored_as: StoredAs) -> bool:
        """Take note of a crash, and say whether another try would go differently."""
        if self.stepwise:
            skipped = self.to_skip(stored_as)
            if step is None or step in skipped or len(self._culprits) >= _MOST_CULPRITS:
                return False
            self._culprits[step] = stored_as(step), death
        self.stepwise = self._searching = True
        return True

    def survived(self) -> None:
        self.stepwise, self._searching = bool(self._culprits), False
