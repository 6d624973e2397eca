import subprocess

from django.db import migrations


def install_tocsin(apps, schema_editor):
    script = subprocess.check_output(["tocsin", "migrate", "--sql"], encoding="utf-8")
    schema_editor.execute(script, params=None)


class Migration(migrations.Migration):
    operations = (migrations.RunPython(install_tocsin),)
