#!/usr/bin/env bats
# Users' shares of a contended SE, and an admin's limit for one user.

load gate_helpers
load accounting

@test "under fair share, a light user with the lowest priority starts at once, and the heavy one waits" {
  gate_create 'Slots=8 Pace=1' --cpus 32 --conf PriorityWeightFairshare=1000
  dbd_start
  accounts add account large Fairshare=60
  accounts add account small Fairshare=0
  accounts add user user1 Account=large
  accounts add user user2 Account=small
  gate_boot 0.7
  AS=user1 jobs_of 20 heavy 600 IOWeight=1
  wait_until started 8 'heavy.*'
  wait_until held_number 12

  # A CPU-bound job shows how soon stock Slurm would have started them. A poll takes a second.
  AS=user2 jobs_of 2 light 600 IOWeight=1
  AS=user2 job stock 600 ''
  wait_until started 3 'light.|stock'
  is "$(start_times 'light.' | tail -n 1) <= $(start_times stock) + 2"
  (($(sprio -h -o %F -u user1 | sort -u) > 0))
  wait_until reason_matches "$(squeue -h -n heavy20 -o %i)" "^iogate: se1 user's share"

  finish heavy1 heavy2
  wait_until ended 2 'heavy.*'
  stays 2 started 8 'heavy.*'
  finish heavy3
  wait_until started 9 'heavy.*'
  finish light1 light2
  wait_until started 11 'heavy.*'
}

@test "an override limits one user or account, who is told why, until it is cleared" {
  gate_start 'Slots=16 Pace=1' 0.7 --cpus 32
  run -1 iogate override se1 --user nobody-here --slots 2
  run -2 iogate override se1 --user user1 --close
  iogate override se1 --user user1 --slots 2 --for 2h --reason 'too many small files'
  iogate override se1 --account physics --slots 1
  wait_until se_is se1 '.note | test("one user limited to 2 .*one account limited to 1")'
  se_is se1 '.note | test("user1|physics|small files") | not'
  AS=user1 jobs_of 5 limited 600 IOWeight=1
  AS=user1 job computes 600 ''
  AS=user2 jobs_of 5 free 600 IOWeight=1
  AS=user3 jobs_of 3 physics 600 IOWeight=1 -A physics
  wait_until started 9 'limited.|computes|free.|physics.'
  wait_until held_number 5
  id=$(squeue -h -n limited5 -o %i)
  reason_matches "$id" '^iogate: se1 limited by an admin to 2 slots for this user: too many small files'
  as_user user1 iogate explain "$id" | grep 'too many small files'

  ctld_crash
  ctld_start
  wait_until held_number 5
  stays 2 started 2 'limited.'
  iogate override se1 --user user1 --clear
  wait_until started 5 'limited.'
  started 1 'physics.'
}
