import os

# PGHOST, PGUSER and the like say where the server is.
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": os.environ.get("PGDATABASE", "bookings"),
    }
}
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "bookings"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
SECRET_KEY = os.environ.get("SECRET_KEY", "for the example only")
