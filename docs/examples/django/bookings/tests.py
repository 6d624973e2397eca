from datetime import UTC, datetime

from django.contrib.auth.models import User
from django.db import DataError, connection
from django.test import TestCase

from .models import Booking
from .payloads import enqueue


def rows(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchall()


class ReminderTests(TestCase):
    def setUp(self):
        connection.cursor().execute("set local tocsin.strict = on")
        self.ana = User.objects.create(username="ana", email="ana@example.org")

    def test_moving_a_booking_moves_its_reminder(self):
        booking = Booking(guest=self.ana)
        booking.schedule(datetime(2040, 5, 1, 10, tzinfo=UTC))
        booking.schedule(datetime(2040, 5, 2, 15, tzinfo=UTC))

        reminder = ("booking.reminder", datetime(2040, 5, 2, 14, tzinfo=UTC))
        self.assertEqual(rows("select kind, run_at from tocsin.outbox"), [reminder])

    def test_a_misspelt_field_is_refused(self):
        payload = {"booking": 1, "guest": self.ana.pk, "strat": datetime.now(UTC)}
        with self.assertRaisesMessage(DataError, "unknown field 'strat'; did you mean 'start'?"):
            enqueue(connection, "booking.reminder", payload)

    def test_users_are_kept_in_step(self):
        self.assertEqual(rows("select email from tocsin.users"), [("ana@example.org",)])
        self.ana.delete()
        self.assertEqual(rows("select email from tocsin.users"), [])
