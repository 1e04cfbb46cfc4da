from tests.support.stand_in_host import api, host

__all__ = ["api", "host"]
