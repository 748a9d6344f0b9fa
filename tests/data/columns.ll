; Two functions that walk a 512 x 512 matrix column by column, in the raw form of a front end.

define void @double_columns([512 x double]* %a) {
entry:
  %i.slot = alloca i64
  br label %column
column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  store i64 0, i64* %i.slot
  br label %row
row:
  %i = load i64, i64* %i.slot
  %cell = getelementptr inbounds [512 x double], [512 x double]* %a, i64 %i, i64 %j
  %old = load double, double* %cell
  %new = call double @twice(double %old)
  store double %new, double* %cell
  %i.next = add nsw i64 %i, 1
  store i64 %i.next, i64* %i.slot
  %more.rows = icmp slt i64 %i.next, 512
  br i1 %more.rows, label %row, label %column.end
column.end:
  %j.next = add nsw i64 %j, 1
  %more.columns = icmp slt i64 %j.next, 512
  br i1 %more.columns, label %column, label %exit
exit:
  ret void
}

define internal double @twice(double %x) {
  %doubled = fmul double %x, 2.0
  ret double %doubled
}

define void @log_columns(i64 %n) {
entry:
  %unused.slot = alloca i64
  br label %column
column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  br label %row
row:
  %i = phi i64 [ 0, %column ], [ %i.next, %row ]
  call void @record(i64 %i, i64 %j)
  %i.next = add nsw i64 %i, 1
  %more.rows = icmp slt i64 %i.next, %n
  br i1 %more.rows, label %row, label %column.end
column.end:
  %j.next = add nsw i64 %j, 1
  %more.columns = icmp slt i64 %j.next, %n
  br i1 %more.columns, label %column, label %exit
exit:
  ret void
}

declare void @record(i64, i64)
