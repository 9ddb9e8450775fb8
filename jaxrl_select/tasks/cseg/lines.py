"""A pool in as few tokens as it can be read in: a line for each document."""

from jaxrl_select.tasks.cseg.trajectory import Document


def one_line(text: str) -> str:
    """Without line breaks, no text can pass for another document, or for the answer."""
    return " ".join(text.split())


def document_line(number: int, document: Document) -> str:
    """The number comes last, so that the state which a citation looks up has read the document."""
    title = "" if document.title in document.content else document.title
    source = ", ".join(filter(None, (document.site or document.url, document.authority, document.published, title)))
    return one_line(f"{source}: {document.content} [{number}]")
