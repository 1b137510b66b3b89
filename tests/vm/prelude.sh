# What every script in a guest can call.

# as_user COMMAND...: runs it as the ordinary user `user`, whose id is 1000.
as_user() {
	su user -c 'exec "$0" "$@"' -- "$@"
}

# set_online CPU 0|1. A script starts with CPU 0 online and CPU 1 offline.
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

# await_text TEXT FILE: returns once the file holds the text.
await_text() {
	until grep -qs "$1" "$2"; do sleep 0.1; done
}

# status_of FILE COMMAND...: saves what a command that may fail says, and prints its status.
status_of() {
	said=$1
	shift
	"$@" >"$said" 2>&1 && echo 0 || echo $?
}
