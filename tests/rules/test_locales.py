import pytest

from actors.rules.localization.locales import choose
from tests.support.catalog import Person, email


@pytest.mark.parametrize(
    ("locale", "offered", "chosen"),
    [
        ("zh-HK", "en zh zh-TW", "zh-TW"),
        ("zh_Hant", "en zh zh-TW", "zh-TW"),
        ("zh-Hant-HK", "en zh-TW zh-Hant zh-HK", "zh-HK"),
        ("zh-MO", "en zh-TW zh-Hant", "zh-Hant"),
        ("zh-Hans-HK", "en zh-HK zh-CN", "zh-CN"),
        ("zh-SG", "en zh-TW zh", "zh"),
        ("zh", "en zh-TW zh-CN", "zh-CN"),
        ("zh-HK", "en zh", "zh"),
        ("zh-CN", "en zh-TW", "en"),
        ("sr-ME", "en sr sr-Latn", "sr-Latn"),
        ("pa-PK", "en pa pa-Arab", "pa-Arab"),
        ("fr-CA", "en fr-FR fr", "fr"),
        ("fr-CA", "en fr-FR", "fr-FR"),
        ("pt", "en pt-BR he", "pt-BR"),
        ("pt", "en pt-PT pt-BR", "pt-BR"),
        ("pt-PT", "en pt-BR", "pt-BR"),
        ("pt-AO", "en pt-BR pt pt-PT", "pt-PT"),
        ("es-MX", "en es-ES es es-419", "es-419"),
        ("es-AR", "en es-ES es-MX", "es-MX"),
        ("de-AT", "en de-CH de-DE", "de-DE"),
        ("en-AU", "fr en-US en-GB", "en-GB"),
        ("en-AU", "en en-GB", "en"),
        ("en-UK", "en en-GB", "en-GB"),
        ("iw-IL", "en pt-BR he", "he"),
        ("he", "en iw", "iw"),
        ("in_ID", "en id", "id"),
        ("tl-PH", "en fil", "fil"),
        ("deu", "en de", "de"),
        ("no", "en nn nb", "nb"),
        ("nb-NO", "en no", "no"),
        ("nn", "en nb", "nb"),
        ("sh", "en sr sr-Latn", "sr-Latn"),
        ("sr-Latn", "en sr-Cyrl", "en"),
        ("hi-Latn", "en hi", "hi"),
        ("de-CH-1996", "en de de-CH", "de-CH"),
        ("qq-AA", "en qq-BB qq", "qq"),
        ("not a locale", "en fr", "en"),
    ],
)
def test_a_reader_gets_their_locale_or_the_nearest_that_they_can_read(locale, offered, chosen):
    assert choose(offered.split(), locale, "en") == chosen


@pytest.mark.parametrize(("locale", "language"), [("fr-CA", "fr"), ("de", "en"), (None, "en")])
def test_mail_with_no_translations_is_framed_in_the_readers_language(locale, language):
    assert email({}).render(Person(locale=locale)).locale == language
