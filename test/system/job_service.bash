# shellcheck shell=bash
# A client of the job service that shares no code with iogate's own, and that can misbehave. It
# talks on the descriptor $PEER.

service_start() {
  monitor_start
  await_port monitor 'sport = :7700'
}

# frame TEXT: prints it with its length.
frame() { printf "$(printf '\\x%02x' 0 0 $((${#1} / 256)) $((${#1} % 256)))%s" "$1"; }
# say MEMBERS: sends a message with these members.
say() { frame "{\"version\": 1, $1}" >&"$PEER"; }

# hear: prints the next message.
hear() {
  local length
  length=$(timeout 30 head -c 4 <&"$PEER" | od -An -tu4 --endian=big)
  [[ $length ]] && timeout 30 head -c $((length)) <&"$PEER"
}
# hears JQ_CONDITION
hears() { hear | tee /dev/stderr | jq -e "$1" >/dev/null; }
refused() { hears ".reason | test(\"$1\")" && refute hear; }

# dial: connects, and sets NONCE from the challenge.
dial() {
  exec {PEER}<>/dev/tcp/127.0.0.1/7700
  NONCE=$(hear | jq -r .nonce)
}

# sign USER SIGNER PURPOSE RECEIVER NONCE [CLIENT_NONCE]: prints a credential.
sign() {
  as_user "$1" munge -S "$CLUSTER_DIR/munge/socket" \
    -s "iogate job service [\"$2\", \"$3\", \"$4\", \"$5\", \"${6:-n}\"]"
}

# hello PURPOSE RECEIVER CREDENTIAL
hello() {
  say "\"type\": \"hello\", \"purpose\": \"$1\", \"receiver\": \"$2\", \"nonce\": \"n\",
    \"credential\": \"$3\""
}

# greet USER PURPOSE: connects, and says a correct hello.
greet() {
  dial && hello "$2" 127.0.0.1:7700 "$(sign "$1" client "$2" 127.0.0.1:7700 "$NONCE")"
}

# enter USER PURPOSE: greets, and waits for the welcome. The service refuses a message before that.
enter() { greet "$@" && hears '.type == "welcome"'; }

# step JOB USER WALL STREAMS [MEMBERS]: reports a step that has read 1 MB/s in each of its streams.
step() {
  say "\"type\": \"step\", \"job\": $1, \"step\": 0, \"uid\": $(id -u "$2"), \"node\": \"n1\",
    \"began\": 0, \"cpu\": 0, \"wall\": $3, ${5:+$5,}
    \"traffic\": [{\"storage\": \"se1\", \"read\": $(($3 * $4))e6,
    \"written\": 0, \"streams\": $(($3 * $4)), \"wait\": $(($3 / 2)), \"now\": 0,
    \"requests\": 0, \"metadata_requests\": 0, \"metadata_streams\": 0}]"
}

# top_shows JQ_CONDITION [ARGUMENT...]
top_shows() { iogate top --json "${@:2}" | jq -e "$1" >/dev/null; }
