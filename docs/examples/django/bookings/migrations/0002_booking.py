from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("auth", "0012_alter_user_first_name_max_length"), ("bookings", "0001_tocsin"))
    operations = (
        migrations.CreateModel(
            "Booking",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("guest", models.ForeignKey("auth.User", models.CASCADE)),
                ("start", models.DateTimeField()),
                ("is_cancelled", models.BooleanField(default=False)),
            ],
        ),
    )
