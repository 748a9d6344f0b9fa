; A pointer that a test on data keeps or replaces. It has the shape of the flag of an inclusive range.
define i8* @f(i8* %a, i8* %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = phi i8* [ %a, %entry ], [ %kept, %loop ]
  %cell = getelementptr i8, i8* %a, i64 %i
  %byte = load i8, i8* %cell
  %keeps = icmp eq i8 %byte, 0
  %kept = select i1 %keeps, i8* %at, i8* %b
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i8* %kept
}
