"""Files that the model is given to read: PDFs as they are, and text as a note."""

import io
from collections.abc import Callable

from agentkernel.agent.context.notes import note
from agentkernel.entries.blocks import Document, DocumentBlob, Text
from agentkernel.masking import Secrets, excerpt

# Every model that takes PDFs takes this much, with room left for a conversation.
MOST_PAGES = 50
MOST_BYTES = 8_000_000
# Each page goes as its text and as a picture.
PAGE_TOKENS = 1600
_LONGEST_TITLE = 200


def is_pdf(data: bytes) -> bool:
    return b"%PDF-" in data[:1024]


def store_pdf(
    title: str, data: bytes, put_blob: Callable[[bytes], str], secrets: Secrets | None = None
) -> Document | Text:
    """One past the limits is only its text. Raises `ValueError` with what is wrong with it."""
    import pypdf

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        pages = [page.extract_text() for page in reader.pages]
    except pypdf.errors.FileNotDecryptedError:
        raise ValueError("it needs a password") from None
    except Exception as error:  # pypdf raises many kinds on a damaged file.
        raise ValueError(f"it is damaged ({excerpt(str(error), 100)})") from None
    title, read = excerpt(title, _LONGEST_TITLE), "\n\n".join(pages).strip()
    masked = secrets.mask(read) if secrets else read
    text = as_note(f"{title}, without its pictures,", masked or "(no text that can be extracted)")
    too_large = len(pages) > MOST_PAGES or len(data) > MOST_BYTES
    if too_large or masked != read or reader.is_encrypted:
        return text
    return Document(DocumentBlob(put_blob(data), len(pages), len(data)), title, text.text)


def as_note(title: str, text: str) -> Text:
    return note("news", f"The attached file {title} holds:\n{text}")
