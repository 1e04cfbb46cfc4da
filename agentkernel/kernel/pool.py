"""Where sessions get their kernels."""

from pathlib import Path

from agentkernel.kernel.interface import Kernel, Launch
from agentkernel.kernel.local import LocalKernel


class KernelPool:
    async def acquire(self, launch: Launch, work: Path) -> Kernel:
        kernel = LocalKernel(launch)
        await kernel.start()
        await kernel.adopt(launch, work)
        return kernel

    def warm(self, launch: Launch) -> None:
        pass

    async def close(self) -> None:
        pass
