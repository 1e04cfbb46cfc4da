"""The environment variables that may reach a kernel."""

import re
from collections.abc import Mapping

from agentkernel.settings import Settings

# Variables that name files which the kernel then has to be able to read.
CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)
# Variables that a process reads only as it starts.
AT_START = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")

_ALLOWED = re.compile(
    "|".join(CERTIFICATES + AT_START)
    + r"|PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|PYTHONUTF8|PYTHONHASHSEED"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)"
    r"|PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|PROXY|(DEFAULT_)?TIMEOUT|RETRIES)"
    r"|UV_((EXTRA_)?INDEX_URL|DEFAULT_INDEX|INDEX|NATIVE_TLS)"
    r"|[A-Z]+_(NUM|MAX)_THREADS|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|(CUDA|JAVA|SPARK|R)_HOME"
    r"|CONDA_PREFIX|GDAL_DATA|PROJ_(DATA|LIB)"
)
_USER_IN_URL = re.compile(r"(?<![^\s/,])[^\s/,]+@(?=[^\s/@]+)")


def allowed(environ: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """The allow-listed variables, less any password in a URL, and those that `pass_env` names."""
    listed = {
        name: _USER_IN_URL.sub("", value) if re.search("(?i)proxy|index|links", name) else value
        for name, value in environ.items()
        if _ALLOWED.fullmatch(name)
    }
    return listed | {name: environ[name] for name in settings.pass_env if name in environ}
