; ModuleID = 'queens.c'
source_filename = "queens.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@.str = private unnamed_addr constant [16 x i8] c"%d queens: %ld\0A\00", align 1

; Function Attrs: nounwind uwtable
define dso_local i64 @queens(i32 noundef %0) #0 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4, !tbaa !4
  %3 = load i32, ptr %2, align 4, !tbaa !4
  %4 = shl i32 1, %3
  %5 = sub i32 %4, 1
  %6 = call i64 @place(i32 noundef %5, i32 noundef 0, i32 noundef 0, i32 noundef 0)
  ret i64 %6
}

; Function Attrs: nounwind uwtable
define internal i64 @place(i32 noundef %0, i32 noundef %1, i32 noundef %2, i32 noundef %3) #0 {
  %5 = alloca i64, align 8
  %6 = alloca i32, align 4
  %7 = alloca i32, align 4
  %8 = alloca i32, align 4
  %9 = alloca i32, align 4
  %10 = alloca i64, align 8
  %11 = alloca i32, align 4
  %12 = alloca i32, align 4
  store i32 %0, ptr %6, align 4, !tbaa !4
  store i32 %1, ptr %7, align 4, !tbaa !4
  store i32 %2, ptr %8, align 4, !tbaa !4
  store i32 %3, ptr %9, align 4, !tbaa !4
  %13 = load i32, ptr %7, align 4, !tbaa !4
  %14 = load i32, ptr %6, align 4, !tbaa !4
  %15 = icmp eq i32 %13, %14
  br i1 %15, label %16, label %17

16:                                               ; preds = %4
  store i64 1, ptr %5, align 8
  br label %55

17:                                               ; preds = %4
  call void @llvm.lifetime.start.p0(ptr %10) #3
  store i64 0, ptr %10, align 8, !tbaa !8
  call void @llvm.lifetime.start.p0(ptr %11) #3
  %18 = load i32, ptr %6, align 4, !tbaa !4
  %19 = load i32, ptr %7, align 4, !tbaa !4
  %20 = load i32, ptr %8, align 4, !tbaa !4
  %21 = or i32 %19, %20
  %22 = load i32, ptr %9, align 4, !tbaa !4
  %23 = or i32 %21, %22
  %24 = xor i32 %23, -1
  %25 = and i32 %18, %24
  store i32 %25, ptr %11, align 4, !tbaa !4
  br label %26

26:                                               ; preds = %48, %17
  %27 = load i32, ptr %11, align 4, !tbaa !4
  %28 = icmp ne i32 %27, 0
  br i1 %28, label %30, label %29

29:                                               ; preds = %26
  call void @llvm.lifetime.end.p0(ptr %11) #3
  br label %53

30:                                               ; preds = %26
  call void @llvm.lifetime.start.p0(ptr %12) #3
  %31 = load i32, ptr %11, align 4, !tbaa !4
  %32 = call i32 @lowest_bit(i32 noundef %31)
  store i32 %32, ptr %12, align 4, !tbaa !4
  %33 = load i32, ptr %6, align 4, !tbaa !4
  %34 = load i32, ptr %7, align 4, !tbaa !4
  %35 = load i32, ptr %12, align 4, !tbaa !4
  %36 = or i32 %34, %35
  %37 = load i32, ptr %8, align 4, !tbaa !4
  %38 = load i32, ptr %12, align 4, !tbaa !4
  %39 = or i32 %37, %38
  %40 = shl i32 %39, 1
  %41 = load i32, ptr %9, align 4, !tbaa !4
  %42 = load i32, ptr %12, align 4, !tbaa !4
  %43 = or i32 %41, %42
  %44 = lshr i32 %43, 1
  %45 = call i64 @place(i32 noundef %33, i32 noundef %36, i32 noundef %40, i32 noundef %44)
  %46 = load i64, ptr %10, align 8, !tbaa !8
  %47 = add nsw i64 %46, %45
  store i64 %47, ptr %10, align 8, !tbaa !8
  call void @llvm.lifetime.end.p0(ptr %12) #3
  br label %48

48:                                               ; preds = %30
  %49 = load i32, ptr %11, align 4, !tbaa !4
  %50 = sub i32 %49, 1
  %51 = load i32, ptr %11, align 4, !tbaa !4
  %52 = and i32 %51, %50
  store i32 %52, ptr %11, align 4, !tbaa !4
  br label %26, !llvm.loop !10

53:                                               ; preds = %29
  %54 = load i64, ptr %10, align 8, !tbaa !8
  store i64 %54, ptr %5, align 8
  call void @llvm.lifetime.end.p0(ptr %10) #3
  br label %55

55:                                               ; preds = %53, %16
  %56 = load i64, ptr %5, align 8
  ret i64 %56
}

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  store i32 0, ptr %1, align 4
  call void @llvm.lifetime.start.p0(ptr %2) #3
  store i32 4, ptr %2, align 4, !tbaa !4
  br label %3

3:                                                ; preds = %12, %0
  %4 = load i32, ptr %2, align 4, !tbaa !4
  %5 = icmp sle i32 %4, 10
  br i1 %5, label %7, label %6

6:                                                ; preds = %3
  call void @llvm.lifetime.end.p0(ptr %2) #3
  br label %15

7:                                                ; preds = %3
  %8 = load i32, ptr %2, align 4, !tbaa !4
  %9 = load i32, ptr %2, align 4, !tbaa !4
  %10 = call i64 @queens(i32 noundef %9)
  %11 = call i32 (ptr, ...) @printf(ptr noundef @.str, i32 noundef %8, i64 noundef %10)
  br label %12

12:                                               ; preds = %7
  %13 = load i32, ptr %2, align 4, !tbaa !4
  %14 = add nsw i32 %13, 2
  store i32 %14, ptr %2, align 4, !tbaa !4
  br label %3, !llvm.loop !12

15:                                               ; preds = %6
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

declare i32 @printf(ptr noundef, ...) #2

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

; Function Attrs: nounwind uwtable
define internal i32 @lowest_bit(i32 noundef %0) #0 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4, !tbaa !4
  %3 = load i32, ptr %2, align 4, !tbaa !4
  %4 = load i32, ptr %2, align 4, !tbaa !4
  %5 = sub i32 0, %4
  %6 = and i32 %3, %5
  ret i32 %6
}

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nounwind }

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
!8 = !{!9, !9, i64 0}
!9 = !{!"long", !6, i64 0}
!10 = distinct !{!10, !11}
!11 = !{!"llvm.loop.mustprogress"}
!12 = distinct !{!12, !11}
