! openacc WAY: a mistake with OpenACC's directives, or under "clean" their everyday uses.
program solver
  use openacc
  implicit none
  integer, parameter :: n = 4194304
  real(8), allocatable :: left(:), right(:)
  character(20) :: way
  integer :: step

  call get_command_argument(1, way)
  if (acc_get_num_devices(acc_device_nvidia) == 0) stop 2
  allocate(left(n), right(n), source=0d0)
  !$acc data copy(left, right)
  select case (way)
  case ('clean')
    do step = 1, 10
      call relax(left, 1)
      call relax(right, 2)
      !$acc wait
      call relax(left, 1)
      call acc_wait(1)
      call relax(left, 1)
      !$acc update self(left(1:8)) wait(1)
    end do
  case ('waits')
    do step = 1, 10
      call relax(left, 1)
      !$acc update self(left(1:8)) async(1) ! pageable
      call relax(left, 1)
      !$acc update self(right(1:8)) ! beside a queue
      !$acc wait
    end do
  case ('overrun')
    call shift(left, 2 * n, acc_async_sync)
  case ('beside')
    call shift(left, 0, 1)
    !$acc wait
    call alarm(2, 0) ! after a fault in a queue, libgomp can deadlock in exit()
    call relax(right, 2)
    call shift(left, 2 * n, 1)
  case ('stop')
    !$acc serial present(left) ! stops
    if (left(1) == 0) stop 4
    !$acc end serial
  end select
  !$acc wait
  !$acc end data

contains

  ! A few threads, which take some milliseconds and leave room for other kernels.
  subroutine relax(cells, queue)
    real(8) :: cells(n)
    integer :: queue, i
    !$acc parallel loop num_gangs(8) present(cells) async(queue) ! relaxes
    do i = 1, n
      cells(i) = cells(i) / 2 + 1
    end do
  end subroutine

  subroutine shift(cells, by, queue)
    real(8) :: cells(n)
    integer :: by, queue, i
    !$acc parallel loop present(cells) async(queue) ! shifts
    do i = 1, n
      cells(i) = cells(i + by)
    end do
  end subroutine
end program
