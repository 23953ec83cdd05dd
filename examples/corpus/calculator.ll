; ModuleID = 'calculator.c'
source_filename = "calculator.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.parser = type { ptr, i32 }

@main.lines = internal constant [4 x ptr] [ptr @.str, ptr @.str.1, ptr @.str.2, ptr @.str.3], align 16
@.str = private unnamed_addr constant [10 x i8] c"2 + 3 * 4\00", align 1
@.str.1 = private unnamed_addr constant [13 x i8] c"(2 + 3) * -4\00", align 1
@.str.2 = private unnamed_addr constant [13 x i8] c"1000 / 7 % 5\00", align 1
@.str.3 = private unnamed_addr constant [12 x i8] c"1 / (3 - 3)\00", align 1
@.str.4 = private unnamed_addr constant [17 x i8] c"%s has no value\0A\00", align 1
@.str.5 = private unnamed_addr constant [10 x i8] c"%s = %ld\0A\00", align 1

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  %3 = alloca %struct.parser, align 8
  %4 = alloca i64, align 8
  store i32 0, ptr %1, align 4
  call void @llvm.lifetime.start.p0(ptr %2) #4
  store i32 0, ptr %2, align 4, !tbaa !4
  br label %5

5:                                                ; preds = %40, %0
  %6 = load i32, ptr %2, align 4, !tbaa !4
  %7 = zext i32 %6 to i64
  %8 = icmp ult i64 %7, 4
  br i1 %8, label %10, label %9

9:                                                ; preds = %5
  call void @llvm.lifetime.end.p0(ptr %2) #4
  br label %43

10:                                               ; preds = %5
  call void @llvm.lifetime.start.p0(ptr %3) #4
  %11 = getelementptr inbounds nuw %struct.parser, ptr %3, i32 0, i32 0
  %12 = load i32, ptr %2, align 4, !tbaa !4
  %13 = zext i32 %12 to i64
  %14 = getelementptr inbounds nuw [4 x ptr], ptr @main.lines, i64 0, i64 %13
  %15 = load ptr, ptr %14, align 8, !tbaa !8
  store ptr %15, ptr %11, align 8, !tbaa !11
  %16 = getelementptr inbounds nuw %struct.parser, ptr %3, i32 0, i32 1
  store i32 0, ptr %16, align 8, !tbaa !13
  %17 = getelementptr i8, ptr %3, i64 12
  call void @llvm.memset.p0.i64(ptr align 4 %17, i8 0, i64 4, i1 false)
  call void @llvm.lifetime.start.p0(ptr %4) #4
  %18 = call i64 @sum(ptr noundef %3)
  store i64 %18, ptr %4, align 8, !tbaa !14
  %19 = getelementptr inbounds nuw %struct.parser, ptr %3, i32 0, i32 1
  %20 = load i32, ptr %19, align 8, !tbaa !13
  %21 = icmp ne i32 %20, 0
  br i1 %21, label %26, label %22

22:                                               ; preds = %10
  %23 = call signext i8 @peek(ptr noundef %3)
  %24 = sext i8 %23 to i32
  %25 = icmp ne i32 %24, 0
  br i1 %25, label %26, label %32

26:                                               ; preds = %22, %10
  %27 = load i32, ptr %2, align 4, !tbaa !4
  %28 = zext i32 %27 to i64
  %29 = getelementptr inbounds nuw [4 x ptr], ptr @main.lines, i64 0, i64 %28
  %30 = load ptr, ptr %29, align 8, !tbaa !8
  %31 = call i32 (ptr, ...) @printf(ptr noundef @.str.4, ptr noundef %30)
  br label %39

32:                                               ; preds = %22
  %33 = load i32, ptr %2, align 4, !tbaa !4
  %34 = zext i32 %33 to i64
  %35 = getelementptr inbounds nuw [4 x ptr], ptr @main.lines, i64 0, i64 %34
  %36 = load ptr, ptr %35, align 8, !tbaa !8
  %37 = load i64, ptr %4, align 8, !tbaa !14
  %38 = call i32 (ptr, ...) @printf(ptr noundef @.str.5, ptr noundef %36, i64 noundef %37)
  br label %39

39:                                               ; preds = %32, %26
  call void @llvm.lifetime.end.p0(ptr %4) #4
  call void @llvm.lifetime.end.p0(ptr %3) #4
  br label %40

40:                                               ; preds = %39
  %41 = load i32, ptr %2, align 4, !tbaa !4
  %42 = add i32 %41, 1
  store i32 %42, ptr %2, align 4, !tbaa !4
  br label %5, !llvm.loop !16

43:                                               ; preds = %9
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: write)
declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #2

; Function Attrs: nounwind uwtable
define internal i64 @sum(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = alloca i64, align 8
  %4 = alloca i8, align 1
  store ptr %0, ptr %2, align 8, !tbaa !18
  call void @llvm.lifetime.start.p0(ptr %3) #4
  %5 = load ptr, ptr %2, align 8, !tbaa !18
  %6 = call i64 @product(ptr noundef %5)
  store i64 %6, ptr %3, align 8, !tbaa !14
  call void @llvm.lifetime.start.p0(ptr %4) #4
  br label %7

7:                                                ; preds = %34, %1
  %8 = load ptr, ptr %2, align 8, !tbaa !18
  %9 = call signext i8 @peek(ptr noundef %8)
  store i8 %9, ptr %4, align 1, !tbaa !20
  %10 = sext i8 %9 to i32
  %11 = icmp eq i32 %10, 43
  br i1 %11, label %16, label %12

12:                                               ; preds = %7
  %13 = load i8, ptr %4, align 1, !tbaa !20
  %14 = sext i8 %13 to i32
  %15 = icmp eq i32 %14, 45
  br label %16

16:                                               ; preds = %12, %7
  %17 = phi i1 [ true, %7 ], [ %15, %12 ]
  br i1 %17, label %19, label %18

18:                                               ; preds = %16
  call void @llvm.lifetime.end.p0(ptr %4) #4
  br label %38

19:                                               ; preds = %16
  %20 = load ptr, ptr %2, align 8, !tbaa !18
  %21 = getelementptr inbounds nuw %struct.parser, ptr %20, i32 0, i32 0
  %22 = load ptr, ptr %21, align 8, !tbaa !11
  %23 = getelementptr inbounds nuw i8, ptr %22, i32 1
  store ptr %23, ptr %21, align 8, !tbaa !11
  %24 = load i8, ptr %4, align 1, !tbaa !20
  %25 = sext i8 %24 to i32
  %26 = icmp eq i32 %25, 43
  br i1 %26, label %27, label %30

27:                                               ; preds = %19
  %28 = load ptr, ptr %2, align 8, !tbaa !18
  %29 = call i64 @product(ptr noundef %28)
  br label %34

30:                                               ; preds = %19
  %31 = load ptr, ptr %2, align 8, !tbaa !18
  %32 = call i64 @product(ptr noundef %31)
  %33 = sub nsw i64 0, %32
  br label %34

34:                                               ; preds = %30, %27
  %35 = phi i64 [ %29, %27 ], [ %33, %30 ]
  %36 = load i64, ptr %3, align 8, !tbaa !14
  %37 = add nsw i64 %36, %35
  store i64 %37, ptr %3, align 8, !tbaa !14
  br label %7, !llvm.loop !21

38:                                               ; preds = %18
  %39 = load i64, ptr %3, align 8, !tbaa !14
  call void @llvm.lifetime.end.p0(ptr %3) #4
  ret i64 %39
}

; Function Attrs: nounwind uwtable
define internal signext i8 @peek(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8, !tbaa !18
  br label %3

3:                                                ; preds = %10, %1
  %4 = load ptr, ptr %2, align 8, !tbaa !18
  %5 = getelementptr inbounds nuw %struct.parser, ptr %4, i32 0, i32 0
  %6 = load ptr, ptr %5, align 8, !tbaa !11
  %7 = load i8, ptr %6, align 1, !tbaa !20
  %8 = sext i8 %7 to i32
  %9 = icmp eq i32 %8, 32
  br i1 %9, label %10, label %15

10:                                               ; preds = %3
  %11 = load ptr, ptr %2, align 8, !tbaa !18
  %12 = getelementptr inbounds nuw %struct.parser, ptr %11, i32 0, i32 0
  %13 = load ptr, ptr %12, align 8, !tbaa !11
  %14 = getelementptr inbounds nuw i8, ptr %13, i32 1
  store ptr %14, ptr %12, align 8, !tbaa !11
  br label %3, !llvm.loop !22

15:                                               ; preds = %3
  %16 = load ptr, ptr %2, align 8, !tbaa !18
  %17 = getelementptr inbounds nuw %struct.parser, ptr %16, i32 0, i32 0
  %18 = load ptr, ptr %17, align 8, !tbaa !11
  %19 = load i8, ptr %18, align 1, !tbaa !20
  ret i8 %19
}

declare i32 @printf(ptr noundef, ...) #3

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

; Function Attrs: nounwind uwtable
define internal i64 @product(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = alloca i64, align 8
  %4 = alloca i8, align 1
  %5 = alloca i64, align 8
  store ptr %0, ptr %2, align 8, !tbaa !18
  call void @llvm.lifetime.start.p0(ptr %3) #4
  %6 = load ptr, ptr %2, align 8, !tbaa !18
  %7 = call i64 @atom(ptr noundef %6)
  store i64 %7, ptr %3, align 8, !tbaa !14
  call void @llvm.lifetime.start.p0(ptr %4) #4
  br label %8

8:                                                ; preds = %59, %1
  %9 = load ptr, ptr %2, align 8, !tbaa !18
  %10 = call signext i8 @peek(ptr noundef %9)
  store i8 %10, ptr %4, align 1, !tbaa !20
  %11 = sext i8 %10 to i32
  %12 = icmp eq i32 %11, 42
  br i1 %12, label %21, label %13

13:                                               ; preds = %8
  %14 = load i8, ptr %4, align 1, !tbaa !20
  %15 = sext i8 %14 to i32
  %16 = icmp eq i32 %15, 47
  br i1 %16, label %21, label %17

17:                                               ; preds = %13
  %18 = load i8, ptr %4, align 1, !tbaa !20
  %19 = sext i8 %18 to i32
  %20 = icmp eq i32 %19, 37
  br label %21

21:                                               ; preds = %17, %13, %8
  %22 = phi i1 [ true, %13 ], [ true, %8 ], [ %20, %17 ]
  br i1 %22, label %24, label %23

23:                                               ; preds = %21
  call void @llvm.lifetime.end.p0(ptr %4) #4
  br label %60

24:                                               ; preds = %21
  %25 = load ptr, ptr %2, align 8, !tbaa !18
  %26 = getelementptr inbounds nuw %struct.parser, ptr %25, i32 0, i32 0
  %27 = load ptr, ptr %26, align 8, !tbaa !11
  %28 = getelementptr inbounds nuw i8, ptr %27, i32 1
  store ptr %28, ptr %26, align 8, !tbaa !11
  call void @llvm.lifetime.start.p0(ptr %5) #4
  %29 = load ptr, ptr %2, align 8, !tbaa !18
  %30 = call i64 @atom(ptr noundef %29)
  store i64 %30, ptr %5, align 8, !tbaa !14
  %31 = load i8, ptr %4, align 1, !tbaa !20
  %32 = sext i8 %31 to i32
  %33 = icmp eq i32 %32, 42
  br i1 %33, label %34, label %38

34:                                               ; preds = %24
  %35 = load i64, ptr %5, align 8, !tbaa !14
  %36 = load i64, ptr %3, align 8, !tbaa !14
  %37 = mul nsw i64 %36, %35
  store i64 %37, ptr %3, align 8, !tbaa !14
  br label %59

38:                                               ; preds = %24
  %39 = load i64, ptr %5, align 8, !tbaa !14
  %40 = icmp eq i64 %39, 0
  br i1 %40, label %41, label %44

41:                                               ; preds = %38
  %42 = load ptr, ptr %2, align 8, !tbaa !18
  %43 = getelementptr inbounds nuw %struct.parser, ptr %42, i32 0, i32 1
  store i32 1, ptr %43, align 8, !tbaa !13
  br label %58

44:                                               ; preds = %38
  %45 = load i8, ptr %4, align 1, !tbaa !20
  %46 = sext i8 %45 to i32
  %47 = icmp eq i32 %46, 47
  br i1 %47, label %48, label %52

48:                                               ; preds = %44
  %49 = load i64, ptr %3, align 8, !tbaa !14
  %50 = load i64, ptr %5, align 8, !tbaa !14
  %51 = sdiv i64 %49, %50
  br label %56

52:                                               ; preds = %44
  %53 = load i64, ptr %3, align 8, !tbaa !14
  %54 = load i64, ptr %5, align 8, !tbaa !14
  %55 = srem i64 %53, %54
  br label %56

56:                                               ; preds = %52, %48
  %57 = phi i64 [ %51, %48 ], [ %55, %52 ]
  store i64 %57, ptr %3, align 8, !tbaa !14
  br label %58

58:                                               ; preds = %56, %41
  br label %59

59:                                               ; preds = %58, %34
  call void @llvm.lifetime.end.p0(ptr %5) #4
  br label %8, !llvm.loop !23

60:                                               ; preds = %23
  %61 = load i64, ptr %3, align 8, !tbaa !14
  call void @llvm.lifetime.end.p0(ptr %3) #4
  ret i64 %61
}

; Function Attrs: nounwind uwtable
define internal i64 @atom(ptr noundef %0) #0 {
  %2 = alloca i64, align 8
  %3 = alloca ptr, align 8
  %4 = alloca i64, align 8
  %5 = alloca i32, align 4
  store ptr %0, ptr %3, align 8, !tbaa !18
  call void @llvm.lifetime.start.p0(ptr %4) #4
  store i64 0, ptr %4, align 8, !tbaa !14
  %6 = load ptr, ptr %3, align 8, !tbaa !18
  %7 = call signext i8 @peek(ptr noundef %6)
  %8 = sext i8 %7 to i32
  switch i32 %8, label %38 [
    i32 45, label %9
    i32 40, label %17
  ]

9:                                                ; preds = %1
  %10 = load ptr, ptr %3, align 8, !tbaa !18
  %11 = getelementptr inbounds nuw %struct.parser, ptr %10, i32 0, i32 0
  %12 = load ptr, ptr %11, align 8, !tbaa !11
  %13 = getelementptr inbounds nuw i8, ptr %12, i32 1
  store ptr %13, ptr %11, align 8, !tbaa !11
  %14 = load ptr, ptr %3, align 8, !tbaa !18
  %15 = call i64 @atom(ptr noundef %14)
  %16 = sub nsw i64 0, %15
  store i64 %16, ptr %2, align 8
  store i32 1, ptr %5, align 4
  br label %72

17:                                               ; preds = %1
  %18 = load ptr, ptr %3, align 8, !tbaa !18
  %19 = getelementptr inbounds nuw %struct.parser, ptr %18, i32 0, i32 0
  %20 = load ptr, ptr %19, align 8, !tbaa !11
  %21 = getelementptr inbounds nuw i8, ptr %20, i32 1
  store ptr %21, ptr %19, align 8, !tbaa !11
  %22 = load ptr, ptr %3, align 8, !tbaa !18
  %23 = call i64 @sum(ptr noundef %22)
  store i64 %23, ptr %4, align 8, !tbaa !14
  %24 = load ptr, ptr %3, align 8, !tbaa !18
  %25 = call signext i8 @peek(ptr noundef %24)
  %26 = sext i8 %25 to i32
  %27 = icmp eq i32 %26, 41
  br i1 %27, label %28, label %33

28:                                               ; preds = %17
  %29 = load ptr, ptr %3, align 8, !tbaa !18
  %30 = getelementptr inbounds nuw %struct.parser, ptr %29, i32 0, i32 0
  %31 = load ptr, ptr %30, align 8, !tbaa !11
  %32 = getelementptr inbounds nuw i8, ptr %31, i32 1
  store ptr %32, ptr %30, align 8, !tbaa !11
  br label %36

33:                                               ; preds = %17
  %34 = load ptr, ptr %3, align 8, !tbaa !18
  %35 = getelementptr inbounds nuw %struct.parser, ptr %34, i32 0, i32 1
  store i32 1, ptr %35, align 8, !tbaa !13
  br label %36

36:                                               ; preds = %33, %28
  %37 = load i64, ptr %4, align 8, !tbaa !14
  store i64 %37, ptr %2, align 8
  store i32 1, ptr %5, align 4
  br label %72

38:                                               ; preds = %1
  %39 = load ptr, ptr %3, align 8, !tbaa !18
  %40 = getelementptr inbounds nuw %struct.parser, ptr %39, i32 0, i32 0
  %41 = load ptr, ptr %40, align 8, !tbaa !11
  %42 = load i8, ptr %41, align 1, !tbaa !20
  %43 = call i32 @is_digit(i8 noundef signext %42)
  %44 = icmp ne i32 %43, 0
  %45 = xor i1 %44, true
  %46 = zext i1 %45 to i32
  %47 = load ptr, ptr %3, align 8, !tbaa !18
  %48 = getelementptr inbounds nuw %struct.parser, ptr %47, i32 0, i32 1
  %49 = load i32, ptr %48, align 8, !tbaa !13
  %50 = or i32 %49, %46
  store i32 %50, ptr %48, align 8, !tbaa !13
  br label %51

51:                                               ; preds = %58, %38
  %52 = load ptr, ptr %3, align 8, !tbaa !18
  %53 = getelementptr inbounds nuw %struct.parser, ptr %52, i32 0, i32 0
  %54 = load ptr, ptr %53, align 8, !tbaa !11
  %55 = load i8, ptr %54, align 1, !tbaa !20
  %56 = call i32 @is_digit(i8 noundef signext %55)
  %57 = icmp ne i32 %56, 0
  br i1 %57, label %58, label %70

58:                                               ; preds = %51
  %59 = load i64, ptr %4, align 8, !tbaa !14
  %60 = mul nsw i64 10, %59
  %61 = load ptr, ptr %3, align 8, !tbaa !18
  %62 = getelementptr inbounds nuw %struct.parser, ptr %61, i32 0, i32 0
  %63 = load ptr, ptr %62, align 8, !tbaa !11
  %64 = getelementptr inbounds nuw i8, ptr %63, i32 1
  store ptr %64, ptr %62, align 8, !tbaa !11
  %65 = load i8, ptr %63, align 1, !tbaa !20
  %66 = sext i8 %65 to i32
  %67 = sub nsw i32 %66, 48
  %68 = sext i32 %67 to i64
  %69 = add nsw i64 %60, %68
  store i64 %69, ptr %4, align 8, !tbaa !14
  br label %51, !llvm.loop !24

70:                                               ; preds = %51
  %71 = load i64, ptr %4, align 8, !tbaa !14
  store i64 %71, ptr %2, align 8
  store i32 1, ptr %5, align 4
  br label %72

72:                                               ; preds = %70, %36, %9
  call void @llvm.lifetime.end.p0(ptr %4) #4
  %73 = load i64, ptr %2, align 8
  ret i64 %73
}

; Function Attrs: nounwind uwtable
define internal i32 @is_digit(i8 noundef signext %0) #0 {
  %2 = alloca i8, align 1
  store i8 %0, ptr %2, align 1, !tbaa !20
  %3 = load i8, ptr %2, align 1, !tbaa !20
  %4 = sext i8 %3 to i32
  %5 = icmp sge i32 %4, 48
  br i1 %5, label %6, label %10

6:                                                ; preds = %1
  %7 = load i8, ptr %2, align 1, !tbaa !20
  %8 = sext i8 %7 to i32
  %9 = icmp sle i32 %8, 57
  br label %10

10:                                               ; preds = %6, %1
  %11 = phi i1 [ false, %1 ], [ %9, %6 ]
  %12 = zext i1 %11 to i32
  ret i32 %12
}

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #3 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #4 = { nounwind }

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
!9 = !{!"p1 omnipotent char", !10, i64 0}
!10 = !{!"any pointer", !6, i64 0}
!11 = !{!12, !9, i64 0}
!12 = !{!"parser", !9, i64 0, !5, i64 8}
!13 = !{!12, !5, i64 8}
!14 = !{!15, !15, i64 0}
!15 = !{!"long", !6, i64 0}
!16 = distinct !{!16, !17}
!17 = !{!"llvm.loop.mustprogress"}
!18 = !{!19, !19, i64 0}
!19 = !{!"p1 _ZTS6parser", !10, i64 0}
!20 = !{!6, !6, i64 0}
!21 = distinct !{!21, !17}
!22 = distinct !{!22, !17}
!23 = distinct !{!23, !17}
!24 = distinct !{!24, !17}
