"""Made-up replies, in the shapes that mail programs give them. Each one's own words are `SAID`."""

SAID = "Yes, Thursday works.\n\n- bring the keys\n    indented\n\nAna"
FROM = "Acme Support <help@example.org>"
QUOTED = "> Does Thursday work?\n>\n> Acme"
COPY = "Does Thursday work?\n\nAcme"
RULE = "_" * 32

HEADINGS = {
    "gmail": f"On Thu, May 2, 2030 at 10:04\u202fAM {FROM} wrote:",
    "gmail, wrapped": "On Thu, May 2, 2030 at 10:04 AM Acme Support <\nhelp@example.org> wrote:",
    "gmail, wrapped late": f"On Thu, May 2, 2030 at 10:04 AM {FROM}\nwrote:",
    "gmail, spanish": f"El jue, 2 may 2030 a las 10:04, {FROM}\nescribió:",
    "gmail, french": f"Le jeu. 2 mai 2030 à 10:04, {FROM} a\nécrit\xa0:",
    "gmail, german": f"Am Do., 2. Mai 2030 um 10:04 Uhr schrieb {FROM}:",
    "gmail, dutch": f"Op do 2 mei 2030 om 10:04 schreef {FROM}:",
    "gmail, portuguese": f"Em qui., 2 de mai. de 2030 às 10:04, {FROM}\nescreveu:",
    "gmail, russian": f"чт, 2 мая 2030 г. в 10:04, {FROM}:",
    "gmail, japanese": f"2030年5月2日(木) 10:04 {FROM}:",
    "gmail, chinese": f"{FROM} 于2030年5月2日周四 10:04写道：",
    "apple": f"> On 2 May 2030, at 10:04, {FROM} wrote:\n>",
    "thunderbird": "On 5/2/30 10:04, Acme Support wrote:",
    "mutt": f"{FROM} writes:",
}
BLOCKS = {
    "outlook": f"From: {FROM}\nSent: Thursday, May 2, 2030 10:04 AM\nTo: Ana\nSubject: Visit",
    "outlook, web": f"{RULE}\nFrom: {FROM}\nSent: 02 May 2030 10:04\nTo: Ana\nSubject: Visit",
    "outlook, old": "-----Original Message-----\nFrom: Acme [mailto:help@example.org]\n"
    "Sent: Thursday, May 02, 2030 10:04 AM\nTo: Ana\nSubject: Visit",
    "outlook, french": f"De\xa0: {FROM}\nEnvoyé\xa0: jeudi 2 mai 2030 10:04\n"
    "À\xa0: Ana\nObjet\xa0: V",
    "outlook, german": f"Von: {FROM}\nGesendet: Donnerstag, 2. Mai 2030 10:04\nAn: Ana\nBetreff: V",
    "outlook, finnish": f"Lähettäjä: {FROM}\nLähetetty: torstai 2. toukokuuta 2030 10.04\n"
    "Vastaanottaja: Ana\nAihe: V",
    "outlook, no address": "From: Acme\nSent: Thursday, May 2, 2030 10:04 AM\nTo: Ana\nSubject: V",
    "samsung": f"-------- Original message --------From: {FROM} Date: 5/2/30 10:04 To: Ana",
    "outlook, mac": f"On 5/2/30, 10:04 AM, {FROM} wrote:",
}
PLAIN = {
    **{name: f"{SAID}\n\n{heading}\n\n{QUOTED}\n" for name, heading in HEADINGS.items()},
    **{name: f"{SAID}\n\n{block}\n\n{COPY}\n" for name, block in BLOCKS.items()},
    "no blank line": f"{SAID}\n{HEADINGS['gmail']}\n{QUOTED}",
    "no heading": f"{SAID}\n\n{QUOTED}",
    "below the quotation": f"{HEADINGS['thunderbird']}\n{QUOTED}\n\n{SAID}",
    "signed below": f"{SAID}\n\n{HEADINGS['gmail']}\n{QUOTED}\n\n-- \nAna, Example Ltd",
    "a long thread": f"{SAID}\n\n{BLOCKS['outlook']}\n\nOK\n\n{HEADINGS['gmail']}\n{QUOTED}",
}

SAID_IN_HTML = "Yes & thanks.\nSee this <https://example.org/a>\n\nAna"
_FIRST, _SECOND = "Yes &amp;\n thanks.", 'See <a href="https://example.org/a">this</a>'
_WHO = 'Acme &lt;<a href="mailto:help@example.org">help@example.org</a>&gt;'
_FIELDS = (
    f"<b>From:</b> {_WHO}<br>\n<b>Sent:</b> Thursday, May 2, 2030 10:04 AM<br>\n"
    "<b>To:</b> Ana<br>\n<b>Subject:</b> Visit"
)
_DIVS = f"<div>{_FIRST}</div><div>{_SECOND}</div><div><br></div><div>Ana</div>"
HTML = {
    "gmail": f'<div dir="ltr">{_DIVS}</div><br><div class="gmail_quote"><div class="gmail_attr">'
    f"On Thu, May 2, 2030 at 10:04 AM {_WHO} wrote:<br></div>"
    '<blockquote class="gmail_quote"><p>Does Thursday work?</p></blockquote></div>',
    "apple": f'<body>{_DIVS}<div><br><blockquote type="cite">On 2 May 2030, at 10:04, {_WHO} wrote:'
    '<br><br></blockquote></div><blockquote type="cite"><p>Does Thursday work?</p></blockquote>',
    "outlook": "<head><style><!-- p { margin: 0 } --></style><!--[if gte mso 9]><xml>x</xml>"
    f"<![endif]--></head><p class=MsoNormal>{_FIRST}<o:p></o:p></p><p class=MsoNormal>{_SECOND}</p>"
    "<p class=MsoNormal><o:p>&nbsp;</o:p></p><p class=MsoNormal>Ana</p>"
    f'<div style="border-top:solid"><p class=MsoNormal>{_FIELDS}</p></div><p>Thursday?</p>',
    "outlook, web": f'{_DIVS}<hr><div id="divRplyFwdMsg">{_FIELDS}</div><p>Thursday?</p>',
    "yahoo": f'{_DIVS}<div class="yahoo_quoted"><div>On Thursday, May 2, 2030 at 10:04:00 AM GMT, '
    f"{_WHO} wrote:</div><div><br></div><div>Does Thursday work?</div></div>",
}


def email(body="Hello", *, content_type="text/plain; charset=utf-8", **headers):
    """A header's name has `_` for `-`, and None leaves one out."""
    headers = {"From": "Ana <ana@example.org>", "Subject": "Re: Visit"} | headers
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items() if value]
    head = "\r\n".join([*lines, f"Content-Type: {content_type}", "", ""])
    return head.encode() + (body.replace("\n", "\r\n").encode() if isinstance(body, str) else body)
