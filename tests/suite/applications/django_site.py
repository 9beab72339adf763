"""Django's stock login view. Usage: django_site.py PORT DATABASE PASSWORD USER..."""

import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.http import HttpResponse
from django.urls import path

port, database, password, *users = sys.argv[1:]
FORM = "<form method=post>{% csrf_token %}{{ form }}<button>Log in</button></form>"

settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    INSTALLED_APPS=[
        f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions")
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [
                    (
                        "django.template.loaders.locmem.Loader",
                        {"registration/login.html": FORM},
                    )
                ]
            },
        }
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # for speed
    # With redirect_authenticated_user, this makes an unchecked post look like a login.
    SESSION_SAVE_EVERY_REQUEST=True,
)
django.setup()


def routes():
    from django.contrib.auth import logout
    from django.contrib.auth.views import LoginView

    return [
        path("accounts/login/", LoginView.as_view(redirect_authenticated_user=True)),
        path("accounts/logout/", lambda request: HttpResponse(logout(request))),
        path("accounts/profile/", lambda request: HttpResponse(f"Hello {request.user}")),
    ]


def serve():
    from django.contrib.auth.models import User

    call_command("migrate", verbosity=0)
    for name in users:
        User.objects.create_user(name, password=password)
    call_command("runserver", f"127.0.0.1:{port}", use_reloader=False)


urlpatterns = routes()
serve()
