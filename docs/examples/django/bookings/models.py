import json
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import connection, models, transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from .payloads import enqueue


class Booking(models.Model):
    guest = models.ForeignKey(User, models.CASCADE)
    start = models.DateTimeField()
    # Cancelling needs no call to Tocsin, since the catalog's `still` reads this column.
    is_cancelled = models.BooleanField(default=False)

    @transaction.atomic
    def schedule(self, start: datetime) -> None:
        self.start = start
        self.save()
        enqueue(
            connection,
            "booking.reminder",
            {"booking": self.pk, "guest": self.guest_id, "start": start},
            dedup_key=f"booking:{self.pk}",
            run_at=start - timedelta(hours=1),
            replace=True,
        )


@receiver(post_save, sender=User)
def save_user(instance, **_):
    profile = {
        "name": instance.get_full_name(),
        "email": instance.email,
        "is_active": instance.is_active,
    }
    with connection.cursor() as cursor:
        cursor.execute("select tocsin.set_user(%s, %s)", [str(instance.pk), json.dumps(profile)])


@receiver(post_delete, sender=User)
def delete_user(instance, **_):
    with connection.cursor() as cursor:
        cursor.execute("select tocsin.delete_user(%s)", [str(instance.pk)])
