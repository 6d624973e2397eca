"""A text for `tocsin preview`, cut and counted as a real one is."""

from attrs import evolve

from actors.media.previews import Rendered, Scene, Shown
from actors.media.sms.numbers import normalise_number
from actors.media.sms.settings import SmsSettings
from actors.media.sms.texts import size_in_words, text_of


def preview(settings: SmsSettings, scene: Scene, rendered: Rendered) -> Shown:
    shown = evolve(rendered.shown, look="bubble", title="", body="", url=None)
    if rendered.address is not None and normalise_number(rendered.address) is None:
        return evolve(shown, left_out="the number is not a whole international one")
    text = text_of(rendered.content, scene.catalog.brand.app_url, settings.max_segments)
    if not text:
        return evolve(shown, left_out="the text is empty")
    return evolve(shown, body=text, details={"Size": size_in_words(text)})
