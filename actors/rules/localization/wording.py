"""The few words that Tocsin writes itself. Everything else comes from the application."""

from collections.abc import Mapping
from functools import cached_property

from attrs import field, frozen

from actors.rules.localization import locales

# Text with {placeholders}. One that has a {count} may be a table of texts by plural form.
Phrase = str | Mapping[str, str]

# The English has every key, and shows which placeholders each may use.
BUILT_IN = {
    "en": {
        "message": "{sender}",
        "mention": "{sender} mentioned you",
        "keyword": "{sender} used one of your highlight words",
        "thread_reply": "{sender} replied to a thread",
        "reaction": "{sender} reacted with {reaction}",
        "in_channel": "{title} in #{channel}",
        "summary": "{count} notifications during your quiet hours",
        "digest": "{count} unread messages",
        "digest_of_one": "Unread: {title}",
        "more": "…and {count} more",
        "daily_digest": "Your daily digest: {count} unread",
        "weekly_digest": "Your weekly digest: {count} unread",
        "category_messages": "Messages",
        "category_mentions": "Mentions and highlights",
        "category_reactions": "Reactions",
        "category_general": "General",
        "category_digest": "Digests",
        "email_button": "View details",
        "email_unwanted": "Don’t want emails like this one?",
        "email_unsubscribe": "Unsubscribe",
        "email_link": "{label}: {url}",
        "unsubscribe_emails": "“{category}” emails",
        "unsubscribe_these_emails": "these emails",
        "unsubscribe_from": "{emails} from {sender}",
        "unsubscribe_from_here": "{emails} from this workspace",
        "unsubscribe_from_everywhere": "{emails} in any workspace",
        "unsubscribe_elsewhere_text": "This does not affect any other workspace that you are in.",
        "unsubscribe_everywhere": "Stop them in every workspace",
        "unsubscribe_ask": "Unsubscribe?",
        "unsubscribe_ask_text": "You will stop getting {emails}.",
        "unsubscribe_done": "You are unsubscribed",
        "unsubscribe_done_text": "You will no longer get {emails}.",
        "unsubscribe_undone": "You are subscribed again",
        "unsubscribe_undone_text": "This address is back on the list for {emails}.",
        "unsubscribe_off": "These emails are still turned off",
        "unsubscribe_off_text": (
            "Your unsubscribe is undone, but your notification preferences stop {emails}. "
            "Turn them on there to get them again."
        ),
        "unsubscribe_blocked": "Email to this address is stopped",
        "unsubscribe_blocked_text": (
            "Your unsubscribe is undone, but an earlier email bounced or was reported as spam, "
            "so we send none to this address. Contact us if you want email again."
        ),
        "unsubscribe_locked": "These emails are required",
        "unsubscribe_locked_text": "You cannot unsubscribe from {emails}.",
        "unsubscribe_invalid": "This link does not work",
        "unsubscribe_invalid_text": "Check that it was copied in full.",
        "unsubscribe_unavailable": "Something went wrong",
        "unsubscribe_unavailable_text": "We cannot save your choice just now. Try again shortly.",
        "unsubscribe_button": "Unsubscribe",
        "unsubscribe_undo": "Undo",
        "unsubscribe_retry": "Try again",
        "unsubscribe_home": "Go to {name}",
    },
    "fr": {
        "message": "{sender}",
        "mention": "{sender} vous a mentionné",
        "keyword": "{sender} a employé un de vos mots-clés",
        "thread_reply": "{sender} a répondu à un fil",
        "reaction": "{sender} a réagi avec {reaction}",
        "in_channel": "{title} dans #{channel}",
        "summary": "{count} notifications pendant vos heures calmes",
        "digest": "{count} messages non lus",
        "digest_of_one": "Non lu\u00a0: {title}",
        "more": "… et {count} de plus",
        "daily_digest": "Votre résumé du jour\u00a0: {count} à lire",
        "weekly_digest": "Votre résumé de la semaine\u00a0: {count} à lire",
        "category_messages": "Messages",
        "category_mentions": "Mentions et mots-clés",
        "category_reactions": "Réactions",
        "category_general": "Général",
        "category_digest": "Résumés",
        "email_button": "Voir les détails",
        "email_unwanted": "Vous ne souhaitez plus recevoir ce type d’e-mail\u00a0?",
        "email_unsubscribe": "Se désabonner",
        "email_link": "{label}\u00a0: {url}",
        "unsubscribe_emails": "les e-mails «\u202f{category}\u202f»",
        "unsubscribe_these_emails": "ces e-mails",
        "unsubscribe_from": "{emails} envoyés par {sender}",
        "unsubscribe_from_here": "{emails} de cet espace de travail",
        "unsubscribe_from_everywhere": "{emails}, quel que soit l’espace de travail",
        "unsubscribe_elsewhere_text": "Vos autres espaces de travail ne sont pas concernés.",
        "unsubscribe_everywhere": "Se désabonner dans tous les espaces",
        "unsubscribe_ask": "Se désabonner\u202f?",
        "unsubscribe_ask_text": "Vous cesserez de recevoir {emails}.",
        "unsubscribe_done": "Désabonnement confirmé",
        "unsubscribe_done_text": "Vous ne recevrez plus {emails}.",
        "unsubscribe_undone": "Abonnement rétabli",
        "unsubscribe_undone_text": "Cette adresse est de nouveau inscrite pour {emails}.",
        "unsubscribe_off": "Ces e-mails restent désactivés",
        "unsubscribe_off_text": (
            "Votre désabonnement est annulé, mais vos préférences de notification bloquent "
            "{emails}. Modifiez-les pour en recevoir à nouveau."
        ),
        "unsubscribe_blocked": "Les envois à cette adresse sont arrêtés",
        "unsubscribe_blocked_text": (
            "Votre désabonnement est annulé, mais un e-mail précédent a été rejeté ou signalé "
            "comme indésirable\u00a0: nous n’en envoyons plus à cette adresse. "
            "Contactez-nous pour en recevoir à nouveau."
        ),
        "unsubscribe_locked": "Ces e-mails sont indispensables",
        "unsubscribe_locked_text": "Vous ne pouvez pas désactiver {emails}.",
        "unsubscribe_invalid": "Ce lien ne fonctionne pas",
        "unsubscribe_invalid_text": "Vérifiez qu’il a été copié en entier.",
        "unsubscribe_unavailable": "Un problème est survenu",
        "unsubscribe_unavailable_text": (
            "Nous ne pouvons pas enregistrer votre choix pour l’instant. Réessayez dans un moment."
        ),
        "unsubscribe_button": "Se désabonner",
        "unsubscribe_undo": "Annuler",
        "unsubscribe_retry": "Réessayer",
        "unsubscribe_home": "Ouvrir {name}",
    },
}


@frozen
class Words:
    """Every phrase, for the readers of one locale."""

    language: str
    _phrases: Mapping[str, Phrase] = field(repr=False)

    def __contains__(self, key: str) -> bool:
        return key in self._phrases

    def say(self, key: str, **values: object) -> str:
        """Plain text, which a page must escape."""
        phrase = self._phrases[key]
        if not isinstance(phrase, str):
            form = locales.plural_form(self.language, int(str(values["count"])))
            phrase = phrase.get(form, phrase["other"])
        return phrase.format_map(values)


@frozen
class Wording:
    """Tocsin's words, under those that a catalog has `given` by locale."""

    default_locale: str = "en"
    given: Mapping[str, Mapping[str, Phrase]] = field(factory=dict)

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(self._words)

    def words(self, locale: str | None) -> Words:
        return self._words[locales.choose(self._words, locale, self.default_locale) or "en"]

    @cached_property
    def _words(self) -> dict[str, Words]:
        """Each phrase falls back alone, so a locale need give only those that it changes."""
        tables: dict[str, dict[str, Phrase]] = {
            locale: {**BUILT_IN.get(locale, {}), **self.given.get(locale, {})}
            for locale in (*BUILT_IN, *self.given)
        }

        def phrase(locale: str, key: str) -> Phrase:
            offered = [each for each, table in tables.items() if key in table]
            return tables[locales.choose(offered, locale, self.default_locale) or "en"][key]

        return {
            locale: Words(locale, {key: phrase(locale, key) for key in BUILT_IN["en"]})
            for locale in tables
        }
