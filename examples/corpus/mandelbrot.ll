; ModuleID = 'mandelbrot.c'
source_filename = "mandelbrot.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.complex = type { double, double }

@.str = private unnamed_addr constant [10 x i8] c"..,:-=+*#\00", align 1
@stdout = external global ptr, align 8

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  %3 = alloca i32, align 4
  %4 = alloca i32, align 4
  %5 = alloca %struct.complex, align 8
  store i32 0, ptr %1, align 4
  call void @llvm.lifetime.start.p0(ptr %2) #7
  store i32 -4, ptr %2, align 4, !tbaa !4
  br label %6

6:                                                ; preds = %40, %0
  %7 = load i32, ptr %2, align 4, !tbaa !4
  %8 = icmp sle i32 %7, 4
  br i1 %8, label %10, label %9

9:                                                ; preds = %6
  store i32 2, ptr %3, align 4
  call void @llvm.lifetime.end.p0(ptr %2) #7
  br label %43

10:                                               ; preds = %6
  call void @llvm.lifetime.start.p0(ptr %4) #7
  store i32 -32, ptr %4, align 4, !tbaa !4
  br label %11

11:                                               ; preds = %35, %10
  %12 = load i32, ptr %4, align 4, !tbaa !4
  %13 = icmp sle i32 %12, 8
  br i1 %13, label %15, label %14

14:                                               ; preds = %11
  store i32 5, ptr %3, align 4
  call void @llvm.lifetime.end.p0(ptr %4) #7
  br label %38

15:                                               ; preds = %11
  %16 = getelementptr inbounds nuw %struct.complex, ptr %5, i32 0, i32 0
  %17 = load i32, ptr %4, align 4, !tbaa !4
  %18 = sitofp i32 %17 to double
  %19 = fdiv double %18, 1.600000e+01
  store double %19, ptr %16, align 8, !tbaa !8
  %20 = getelementptr inbounds nuw %struct.complex, ptr %5, i32 0, i32 1
  %21 = load i32, ptr %2, align 4, !tbaa !4
  %22 = sitofp i32 %21 to double
  %23 = fdiv double %22, 4.000000e+00
  store double %23, ptr %20, align 8, !tbaa !11
  %24 = getelementptr inbounds nuw { double, double }, ptr %5, i32 0, i32 0
  %25 = load double, ptr %24, align 8
  %26 = getelementptr inbounds nuw { double, double }, ptr %5, i32 0, i32 1
  %27 = load double, ptr %26, align 8
  %28 = call i32 @escape_time(double %25, double %27, i32 noundef 16)
  %29 = sdiv i32 %28, 2
  %30 = sext i32 %29 to i64
  %31 = getelementptr inbounds [10 x i8], ptr @.str, i64 0, i64 %30
  %32 = load i8, ptr %31, align 1, !tbaa !12
  %33 = sext i8 %32 to i32
  %34 = call i32 @putchar(i32 noundef %33)
  br label %35

35:                                               ; preds = %15
  %36 = load i32, ptr %4, align 4, !tbaa !4
  %37 = add nsw i32 %36, 1
  store i32 %37, ptr %4, align 4, !tbaa !4
  br label %11, !llvm.loop !13

38:                                               ; preds = %14
  %39 = call i32 @putchar(i32 noundef 10)
  br label %40

40:                                               ; preds = %38
  %41 = load i32, ptr %2, align 4, !tbaa !4
  %42 = add nsw i32 %41, 1
  store i32 %42, ptr %2, align 4, !tbaa !4
  br label %6, !llvm.loop !15

43:                                               ; preds = %9
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: inlinehint nounwind uwtable
define available_externally i32 @putchar(i32 noundef %0) #2 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4, !tbaa !4
  %3 = load i32, ptr %2, align 4, !tbaa !4
  %4 = load ptr, ptr @stdout, align 8, !tbaa !16
  %5 = call i32 @putc(i32 noundef %3, ptr noundef %4)
  ret i32 %5
}

; Function Attrs: nounwind uwtable
define internal i32 @escape_time(double %0, double %1, i32 noundef %2) #0 {
  %4 = alloca %struct.complex, align 8
  %5 = alloca i32, align 4
  %6 = alloca %struct.complex, align 8
  %7 = alloca i32, align 4
  %8 = alloca %struct.complex, align 8
  %9 = getelementptr inbounds nuw { double, double }, ptr %4, i32 0, i32 0
  store double %0, ptr %9, align 8
  %10 = getelementptr inbounds nuw { double, double }, ptr %4, i32 0, i32 1
  store double %1, ptr %10, align 8
  store i32 %2, ptr %5, align 4, !tbaa !4
  call void @llvm.lifetime.start.p0(ptr %6) #7
  call void @llvm.memset.p0.i64(ptr align 8 %6, i8 0, i64 16, i1 false)
  call void @llvm.lifetime.start.p0(ptr %7) #7
  store i32 0, ptr %7, align 4, !tbaa !4
  br label %11

11:                                               ; preds = %43, %3
  %12 = load i32, ptr %7, align 4, !tbaa !4
  %13 = load i32, ptr %5, align 4, !tbaa !4
  %14 = icmp slt i32 %12, %13
  br i1 %14, label %15, label %27

15:                                               ; preds = %11
  %16 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 0
  %17 = load double, ptr %16, align 8, !tbaa !8
  %18 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 0
  %19 = load double, ptr %18, align 8, !tbaa !8
  %20 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 1
  %21 = load double, ptr %20, align 8, !tbaa !11
  %22 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 1
  %23 = load double, ptr %22, align 8, !tbaa !11
  %24 = fmul double %21, %23
  %25 = call double @llvm.fmuladd.f64(double %17, double %19, double %24)
  %26 = fcmp ole double %25, 4.000000e+00
  br label %27

27:                                               ; preds = %15, %11
  %28 = phi i1 [ false, %11 ], [ %26, %15 ]
  br i1 %28, label %29, label %46

29:                                               ; preds = %27
  call void @llvm.lifetime.start.p0(ptr %8) #7
  %30 = getelementptr inbounds nuw { double, double }, ptr %6, i32 0, i32 0
  %31 = load double, ptr %30, align 8
  %32 = getelementptr inbounds nuw { double, double }, ptr %6, i32 0, i32 1
  %33 = load double, ptr %32, align 8
  %34 = getelementptr inbounds nuw { double, double }, ptr %4, i32 0, i32 0
  %35 = load double, ptr %34, align 8
  %36 = getelementptr inbounds nuw { double, double }, ptr %4, i32 0, i32 1
  %37 = load double, ptr %36, align 8
  %38 = call { double, double } @step(double %31, double %33, double %35, double %37)
  %39 = getelementptr inbounds nuw { double, double }, ptr %8, i32 0, i32 0
  %40 = extractvalue { double, double } %38, 0
  store double %40, ptr %39, align 8
  %41 = getelementptr inbounds nuw { double, double }, ptr %8, i32 0, i32 1
  %42 = extractvalue { double, double } %38, 1
  store double %42, ptr %41, align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %6, ptr align 8 %8, i64 16, i1 false), !tbaa.struct !19
  call void @llvm.lifetime.end.p0(ptr %8) #7
  br label %43

43:                                               ; preds = %29
  %44 = load i32, ptr %7, align 4, !tbaa !4
  %45 = add nsw i32 %44, 1
  store i32 %45, ptr %7, align 4, !tbaa !4
  br label %11, !llvm.loop !21

46:                                               ; preds = %27
  %47 = load i32, ptr %7, align 4, !tbaa !4
  call void @llvm.lifetime.end.p0(ptr %7) #7
  call void @llvm.lifetime.end.p0(ptr %6) #7
  ret i32 %47
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

declare i32 @putc(i32 noundef, ptr noundef) #3

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: write)
declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #4

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare double @llvm.fmuladd.f64(double, double, double) #5

; Function Attrs: nounwind uwtable
define internal { double, double } @step(double %0, double %1, double %2, double %3) #0 {
  %5 = alloca %struct.complex, align 8
  %6 = alloca %struct.complex, align 8
  %7 = alloca %struct.complex, align 8
  %8 = getelementptr inbounds nuw { double, double }, ptr %6, i32 0, i32 0
  store double %0, ptr %8, align 8
  %9 = getelementptr inbounds nuw { double, double }, ptr %6, i32 0, i32 1
  store double %1, ptr %9, align 8
  %10 = getelementptr inbounds nuw { double, double }, ptr %7, i32 0, i32 0
  store double %2, ptr %10, align 8
  %11 = getelementptr inbounds nuw { double, double }, ptr %7, i32 0, i32 1
  store double %3, ptr %11, align 8
  %12 = getelementptr inbounds nuw %struct.complex, ptr %5, i32 0, i32 0
  %13 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 0
  %14 = load double, ptr %13, align 8, !tbaa !8
  %15 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 0
  %16 = load double, ptr %15, align 8, !tbaa !8
  %17 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 1
  %18 = load double, ptr %17, align 8, !tbaa !11
  %19 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 1
  %20 = load double, ptr %19, align 8, !tbaa !11
  %21 = fmul double %18, %20
  %22 = fneg double %21
  %23 = call double @llvm.fmuladd.f64(double %14, double %16, double %22)
  %24 = getelementptr inbounds nuw %struct.complex, ptr %7, i32 0, i32 0
  %25 = load double, ptr %24, align 8, !tbaa !8
  %26 = fadd double %23, %25
  store double %26, ptr %12, align 8, !tbaa !8
  %27 = getelementptr inbounds nuw %struct.complex, ptr %5, i32 0, i32 1
  %28 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 0
  %29 = load double, ptr %28, align 8, !tbaa !8
  %30 = fmul double 2.000000e+00, %29
  %31 = getelementptr inbounds nuw %struct.complex, ptr %6, i32 0, i32 1
  %32 = load double, ptr %31, align 8, !tbaa !11
  %33 = getelementptr inbounds nuw %struct.complex, ptr %7, i32 0, i32 1
  %34 = load double, ptr %33, align 8, !tbaa !11
  %35 = call double @llvm.fmuladd.f64(double %30, double %32, double %34)
  store double %35, ptr %27, align 8, !tbaa !11
  %36 = load { double, double }, ptr %5, align 8
  ret { double, double } %36
}

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #6

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { inlinehint nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #4 = { nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #5 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #6 = { nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #7 = { nounwind }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !10, i64 0}
!9 = !{!"complex", !10, i64 0, !10, i64 8}
!10 = !{!"double", !6, i64 0}
!11 = !{!9, !10, i64 8}
!12 = !{!6, !6, i64 0}
!13 = distinct !{!13, !14}
!14 = !{!"llvm.loop.mustprogress"}
!15 = distinct !{!15, !14}
!16 = !{!17, !17, i64 0}
!17 = !{!"p1 _ZTS8_IO_FILE", !18, i64 0}
!18 = !{!"any pointer", !6, i64 0}
!19 = !{i64 0, i64 8, !20, i64 8, i64 8, !20}
!20 = !{!10, !10, i64 0}
!21 = distinct !{!21, !14}
