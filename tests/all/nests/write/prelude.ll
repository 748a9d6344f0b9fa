; Both write the fields that `probes::Field` lists, whose address is filled in by the writer.
define void @observe(i32 %event) noinline nounwind optnone {
  %old = load volatile i32, i32* inttoptr (i64 PROBES to i32*)
  %spread = mul i32 %old, 31
  %new = add i32 %spread, %event
  store volatile i32 %new, i32* inttoptr (i64 PROBES to i32*)
  ret void
}

define void @probe(i32 %field, i32 %value) noinline nounwind optnone {
  %slot = getelementptr i32, i32* inttoptr (i64 PROBES to i32*), i32 %field
  store volatile i32 %value, i32* %slot
  ret void
}

declare void @abort() noreturn nounwind
declare double @sqrt(double) nounwind
declare double @log(double) nounwind
declare double @exp(double) nounwind
declare float @llvm.fmuladd.f32(float, float, float)
declare double @llvm.fmuladd.f64(double, double, double)
declare void @llvm.lifetime.start.p0i8(i64, i8*)
declare void @llvm.lifetime.end.p0i8(i64, i8*)
declare void @llvm.memset.p0i8.i64(i8*, i8, i64, i1)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)
declare void @llvm.memmove.p0i8.p0i8.i64(i8*, i8*, i64, i1)

; Alias tags. Arrays overlap only if both hold integers, or the same kind of float.
!0 = !{!"types"}
!1 = !{!"integer", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!"double", !0, i64 0}
!4 = !{!1, !1, i64 0}
!5 = !{!2, !2, i64 0}
!6 = !{!3, !3, i64 0}

