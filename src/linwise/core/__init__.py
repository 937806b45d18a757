"""Values and services that know nothing of linear algebra."""
