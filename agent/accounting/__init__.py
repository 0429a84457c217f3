"""Who did it: an account of what each service has used, and whose change explains an incident."""
