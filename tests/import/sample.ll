; a comment with "quotes" and { brackets
target triple = "x86_64-pc-linux-gnu"
%pair = type { i32, [2 x %inner] }
%inner = type <{ i8, double }>
@text = private unnamed_addr constant [4 x i8] c"a\22;\00", align 1
@table = global { ptr, i64 } { ptr getelementptr (i8, ptr @text, i64 2), i64 -1 }
@labels = global [1 x ptr] [ptr blockaddress(@jump, %there)]
@other = alias i32, ptr @table

define i32 @sum(ptr noalias %p, i32 signext %n) #0 {
  %total = alloca i32, align 4
  call void @llvm.lifetime.start.p0(ptr %total)
  store i32 0, ptr %total
  br label %loop
loop:
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %at = getelementptr inbounds %pair, ptr %p, i32 %i, i32 0
  %x = load i32, ptr %at, align 4, !tbaa !3
  %old = load i32, ptr %total
  %new = add nsw i32 %old, %x
  store i32 %new, ptr %total
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  switch i32 %new, label %out [ i32 1, label %"odd name" i32 2, label %"odd name" ]
"odd name":
  unreachable
out:
  ret i32 %new
}

define { i200, <3 x float> } @shapes(i200 %a, <4 x i32> %v, i7 %s) personality ptr @sum {
  %q = udiv i200 %a, 1000
  %m = icmp ult <4 x i32> %v, splat (i32 9)
  %b = bitcast <4 x i1> %m to i4
  %w = shufflevector <4 x i32> %v, <4 x i32> poison, <3 x i32> <i32 2, i32 poison, i32 0>
  %f = sitofp <3 x i32> %w to <3 x float>
  %o = call { i7, i1 } @llvm.smul.with.overflow.i7(i7 %s, i7 3)
  %c = cmpxchg ptr @table, i64 1, i64 2 seq_cst monotonic
  %n = atomicrmw nand ptr @table, i32 4 acquire, align 4
  %r = invoke i32 (ptr, ...) @sum(ptr @text, i4 %b) to label %fine unwind label %caught
fine:
  %z = call i32 asm "movl $1, $0", "=r,r,~{memory}"(i32 %r)
  %1 = insertvalue { i200, <3 x float> } undef, i200 %q, 0
  %2 = insertvalue { i200, <3 x float> } %1, <3 x float> %f, 1
  ret { i200, <3 x float> } %2
caught:
  %e = landingpad { ptr, i32 } cleanup catch ptr @text filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %e
}

define double @jump(ptr %to, ptr %list) {
  %x = va_arg ptr %list, double
  indirectbr ptr %to, [label %there]
there:
  %y = fmul double %x, 1.5e+00
  ret double %y
}

declare void @llvm.lifetime.start.p0(ptr)
attributes #0 = { nounwind memory(argmem: read) "frame-pointer"="all" }
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!2, !2, i64 0}
