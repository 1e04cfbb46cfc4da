"""Real PDFs, with text that can be extracted."""

import io

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure


def pdf(text, pages=1):
    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.use14corefonts": True}), PdfPages(buffer) as document:
        figure = Figure()
        figure.text(0.1, 0.5, text)
        for _ in range(pages):
            document.savefig(figure)
    return buffer.getvalue()
