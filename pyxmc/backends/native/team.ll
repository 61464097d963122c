; Takes several chains through their gradients together, and shares the rows of a long loop among threads.
; team.py has the reasons, and the same records for Python.

; kernel, stage, splits, split count, members, member count, stopped, next member, gathered, current split, backwards,
; then counters that threads share, each in a cache line of its own: unclaimed and finished sections.
%Team = type { ptr, ptr, ptr, i64, ptr, i64, i64, i64, i64, i64, i64, [13 x i64], i64, [15 x i64], i64 }
; team, the kernel's table, the density's table, and a slot in the list of density tables that were gathered.
%Member = type { ptr, ptr, ptr, ptr }
; sections, blocks a section, blocks.
%Split = type { i64, i64, i64 }

; Runs up to %ticks ticks of every member. Returns 1 if none of them needed another gradient.
define i32 @pyxmc_main(ptr %team, i64 %ticks) {
start:
  %next = getelementptr %Team, ptr %team, i64 0, i32 7
  %gathered = getelementptr %Team, ptr %team, i64 0, i32 8
  br label %tick
tick:
  %left = phi i64 [ %ticks, %start ], [ %fewer, %again ]
  store i64 0, ptr %next
  store i64 0, ptr %gathered
  call void @resume(ptr %team)
  %count = load i64, ptr %gathered
  %idle = icmp eq i64 %count, 0
  br i1 %idle, label %end, label %again
again:
  %fewer = sub i64 %left, 1
  %more = icmp sgt i64 %fewer, 0
  br i1 %more, label %tick, label %end
end:
  %result = zext i1 %idle to i32
  ret i32 %result
}

; What a member's kernel calls in place of the density. It returns once the whole team's gradients are known.
define i32 @pyxmc_join(ptr %member, i64 %unused) {
  %team = load ptr, ptr %member
  %table.at = getelementptr %Member, ptr %member, i64 0, i32 2
  %table = load ptr, ptr %table.at
  %members.at = getelementptr %Team, ptr %team, i64 0, i32 4
  %members = load ptr, ptr %members.at
  %gathered = getelementptr %Team, ptr %team, i64 0, i32 8
  %count = load i64, ptr %gathered
  %slot = getelementptr %Member, ptr %members, i64 %count, i32 3
  store ptr %table, ptr %slot
  %larger = add i64 %count, 1
  store i64 %larger, ptr %gathered
  call void @resume(ptr %team)
  ret i32 0
}

; Starts the tick of each member that has not started it. The innermost call evaluates the density for them all.
define internal void @resume(ptr %team) {
start:
  %kernel = load ptr, ptr %team
  %members.at = getelementptr %Team, ptr %team, i64 0, i32 4
  %members = load ptr, ptr %members.at
  %count.at = getelementptr %Team, ptr %team, i64 0, i32 5
  %count = load i64, ptr %count.at
  %next = getelementptr %Team, ptr %team, i64 0, i32 7
  br label %choose
choose:
  %number = load i64, ptr %next
  %after = add i64 %number, 1
  store i64 %after, ptr %next
  %waits = icmp slt i64 %number, %count
  br i1 %waits, label %advance, label %started
advance:
  %table.at = getelementptr %Member, ptr %members, i64 %number, i32 1
  %table = load ptr, ptr %table.at
  %finished = call i32 %kernel(ptr %table, i64 1)
  br label %choose
started:
  %innermost = icmp eq i64 %number, %count
  br i1 %innermost, label %evaluate, label %end
evaluate:
  call void @evaluate(ptr %team)
  br label %end
end:
  ret void
}

define internal void @evaluate(ptr %team) {
start:
  %splits.at = getelementptr %Team, ptr %team, i64 0, i32 2
  %splits = load ptr, ptr %splits.at
  %count.at = getelementptr %Team, ptr %team, i64 0, i32 3
  %count = load i64, ptr %count.at
  %current = getelementptr %Team, ptr %team, i64 0, i32 9
  %backwards = getelementptr %Team, ptr %team, i64 0, i32 10
  %unclaimed = getelementptr %Team, ptr %team, i64 0, i32 12
  %finished = getelementptr %Team, ptr %team, i64 0, i32 14
  br label %serial
serial:
  %split = phi i64 [ 0, %start ], [ %following, %joined ]
  %stage = shl i64 %split, 1
  call void @for_all(ptr %team, i64 %stage, i64 0)
  %more = icmp slt i64 %split, %count
  br i1 %more, label %offer, label %end
offer:
  %sections.at = getelementptr %Split, ptr %splits, i64 %split, i32 0
  %sections = load i64, ptr %sections.at
  ; Each pass starts where the last one ended, among rows that are still in the cache.
  %direction = load i64, ptr %backwards
  %reversed = xor i64 %direction, 1
  store i64 %reversed, ptr %backwards
  store i64 %split, ptr %current
  store atomic i64 0, ptr %finished monotonic, align 8
  store atomic i64 %sections, ptr %unclaimed release, align 8
  %worked = call i1 @work(ptr %team)
  br label %wait
wait:
  call void @relax()
  %done = load atomic i64, ptr %finished acquire, align 8
  %all = icmp eq i64 %done, %sections
  br i1 %all, label %joined, label %wait
joined:
  %following = add i64 %split, 1
  br label %serial
end:
  ret void
}

; One stage, or one block of it, for each member that was gathered.
define internal void @for_all(ptr %team, i64 %stage, i64 %block) {
start:
  %function.at = getelementptr %Team, ptr %team, i64 0, i32 1
  %function = load ptr, ptr %function.at
  %members.at = getelementptr %Team, ptr %team, i64 0, i32 4
  %members = load ptr, ptr %members.at
  %gathered = getelementptr %Team, ptr %team, i64 0, i32 8
  %count = load i64, ptr %gathered
  br label %test
test:
  %turn = phi i64 [ 0, %start ], [ %following, %call ]
  %more = icmp slt i64 %turn, %count
  br i1 %more, label %call, label %end
call:
  %table.at = getelementptr %Member, ptr %members, i64 %turn, i32 3
  %table = load ptr, ptr %table.at
  call void %function(ptr %table, i64 %stage, i64 %block, i64 %turn)
  %following = add i64 %turn, 1
  br label %test
end:
  ret void
}

; Claims and runs sections until none is left. True if it ran any.
define internal i1 @work(ptr %team) {
start:
  %splits.at = getelementptr %Team, ptr %team, i64 0, i32 2
  %current = getelementptr %Team, ptr %team, i64 0, i32 9
  %backwards = getelementptr %Team, ptr %team, i64 0, i32 10
  %unclaimed = getelementptr %Team, ptr %team, i64 0, i32 12
  %finished = getelementptr %Team, ptr %team, i64 0, i32 14
  br label %look
look:
  %worked = phi i1 [ false, %start ], [ true, %report ]
  %seen = load atomic i64, ptr %unclaimed monotonic, align 8
  %hopeful = icmp sgt i64 %seen, 0
  br i1 %hopeful, label %claim, label %end
claim:
  ; Nothing else of the team is read before this, so a thread that was away for whole ticks does no harm.
  %ticket = atomicrmw sub ptr %unclaimed, i64 1 acquire
  %valid = icmp sgt i64 %ticket, 0
  br i1 %valid, label %claimed, label %end
claimed:
  %splits = load ptr, ptr %splits.at
  %split = load i64, ptr %current
  %entry = getelementptr %Split, ptr %splits, i64 %split
  %sizes = load %Split, ptr %entry
  %sections = extractvalue %Split %sizes, 0
  %length = extractvalue %Split %sizes, 1
  %blocks = extractvalue %Split %sizes, 2
  %direction = load i64, ptr %backwards
  %descends = icmp ne i64 %direction, 0
  %down = sub i64 %ticket, 1
  %up = sub i64 %sections, %ticket
  %section = select i1 %descends, i64 %down, i64 %up
  %first = mul i64 %section, %length
  %beyond = add i64 %first, %length
  %stop = call i64 @llvm.smin.i64(i64 %beyond, i64 %blocks)
  %serial = shl i64 %split, 1
  %stage = or i64 %serial, 1
  br label %run
run:
  %block = phi i64 [ %first, %claimed ], [ %following, %run ]
  call void @for_all(ptr %team, i64 %stage, i64 %block)
  %following = add i64 %block, 1
  %more = icmp slt i64 %following, %stop
  br i1 %more, label %run, label %report
report:
  %before = atomicrmw add ptr %finished, i64 1 release
  br label %look
end:
  ret i1 %worked
}

; Works for a team. Returns 1 once it has stopped, or 0 after %patience looks in a row that found no work.
define i32 @pyxmc_assist(ptr %team, i64 %patience) {
start:
  %stopped = getelementptr %Team, ptr %team, i64 0, i32 6
  br label %look
look:
  %left = phi i64 [ %patience, %start ], [ %remaining, %look ]
  %worked = call i1 @work(ptr %team)
  call void @relax()
  %fewer = sub i64 %left, 1
  %remaining = select i1 %worked, i64 %patience, i64 %fewer
  %flag = load atomic i64, ptr %stopped monotonic, align 8
  %running = icmp eq i64 %flag, 0
  %patient = icmp sgt i64 %remaining, 0
  %stays = and i1 %running, %patient
  br i1 %stays, label %look, label %end
end:
  %result = trunc i64 %flag to i32
  ret i32 %result
}

; For crew.py, whose "density" is one turn of each chain, and whose sections are chains.
define i32 @pyxmc_evaluate(ptr %team, i64 %unused) {
  call void @evaluate(ptr %team)
  ret i32 0
}

define void @pyxmc_turn(ptr %job, i64 %stage, i64 %chain, i64 %unused) {
start:
  %shared = icmp eq i64 %stage, 1
  br i1 %shared, label %run, label %end
run:
  %kernel = load ptr, ptr %job
  %ticks.at = getelementptr i64, ptr %job, i64 1
  %ticks = load i64, ptr %ticks.at
  %row = add i64 %chain, 1
  %table.at = getelementptr [2 x i64], ptr %job, i64 %row, i64 0
  %table = load ptr, ptr %table.at
  %finished = call i32 %kernel(ptr %table, i64 %ticks)
  %flag = zext i32 %finished to i64
  %flag.at = getelementptr [2 x i64], ptr %job, i64 %row, i64 1
  store i64 %flag, ptr %flag.at
  br label %end
end:
  ret void
}

declare i64 @llvm.smin.i64(i64, i64)
