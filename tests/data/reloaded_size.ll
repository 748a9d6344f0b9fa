; The last loop reads a size again that the innermost loop before it has read. It is rebuilt first.
define i64 @f(i64* %descriptor) {
entry:
  %t1 = getelementptr inbounds i64, i64* %descriptor, i64 5
  %t2 = bitcast i64* %t1 to i32*
  %t3 = load i32, i32* %t2, align 4
  br label %loop.0

loop.0:
  %i0.0 = phi i32 [ %t3, %entry ], [ %t77, %exit.3 ]
  %t5 = icmp sgt i32 %i0.0, 0
  br i1 %t5, label %body.1, label %exit.0

body.1:
  %i1.0 = phi i32 [ %t38, %exit.2 ], [ 1, %loop.0 ]
  br label %loop.2

loop.2:
  %i2.0 = phi i32 [ 1, %body.1 ], [ %t36, %body.2 ]
  %t9 = load i32, i32* %t2, align 4
  %t10 = icmp slt i32 %i2.0, %t9
  br i1 %t10, label %body.2, label %exit.2

body.2:
  %t12 = bitcast i64* %descriptor to double**
  %t13 = load double*, double** %t12, align 8
  %t18 = mul nsw i32 %i1.0, %t9
  %t20 = add nsw i32 %t18, %i2.0
  %t21 = sext i32 %t20 to i64
  %t22 = getelementptr inbounds double, double* %t13, i64 %t21
  %t23 = load double, double* %t22, align 8
  %t24 = getelementptr inbounds i64, i64* %descriptor, i64 1
  %t25 = bitcast i64* %t24 to double**
  %t26 = load double*, double** %t25, align 8
  %t33 = zext i32 %i2.0 to i64
  %t34 = getelementptr inbounds double, double* %t26, i64 %t33
  store double %t23, double* %t34, align 8
  %t36 = add nuw nsw i32 %i2.0, 1
  br label %loop.2

exit.2:
  %t38 = add nuw nsw i32 %i1.0, 1
  %t40 = getelementptr inbounds i64, i64* %descriptor, i64 6
  %t41 = bitcast i64* %t40 to i32*
  %t42 = load i32, i32* %t41, align 4
  %t43 = icmp slt i32 %t38, %t42
  br i1 %t43, label %body.1, label %loop.3

loop.3:
  %i3.0 = phi i32 [ %t75, %body.3 ], [ 1, %exit.2 ]
  %t47 = load i32, i32* %t41, align 4
  %t48 = icmp slt i32 %i3.0, %t47
  br i1 %t48, label %body.3, label %exit.3

body.3:
  %t49 = getelementptr inbounds i64, i64* %descriptor, i64 3
  %t50 = bitcast i64* %t49 to double**
  %t51 = load double*, double** %t50, align 8
  %t53 = getelementptr inbounds i64, i64* %descriptor, i64 11
  %t54 = bitcast i64* %t53 to i32*
  %t55 = load i32, i32* %t54, align 4
  %t56 = mul nsw i32 %i3.0, %t55
  %t58 = add nsw i32 %t56, %i0.0
  %t59 = sext i32 %t58 to i64
  %t60 = getelementptr inbounds double, double* %t51, i64 %t59
  %t61 = load double, double* %t60, align 8
  %t62 = fdiv double 1.250000e-01, %t61
  %t64 = bitcast i64* %descriptor to double**
  %t65 = load double*, double** %t64, align 8
  %t69 = load i32, i32* %t2, align 4
  %t70 = mul nsw i32 %i3.0, %t69
  %t72 = sext i32 %t70 to i64
  %t73 = getelementptr inbounds double, double* %t65, i64 %t72
  store double %t62, double* %t73, align 8
  %t75 = add nuw nsw i32 %i3.0, 1
  br label %loop.3

exit.3:
  %t77 = add nsw i32 %i0.0, -1
  br label %loop.0

exit.0:
  ret i64 0
}
