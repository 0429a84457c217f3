"""What each service uses: by cgroup v2, and by process where no cgroup accounts for one."""
